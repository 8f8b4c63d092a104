#include "daemon/compilers/gnu/gnu_parser.h"

#include <array>

#include "common/base/words.h"
#include "common/os/response_files.h"
#include "daemon/compilers/driver/free_names.h"
#include "daemon/compilers/driver/split_command.h"

namespace kiln {
namespace {

constexpr std::array kLanguages = {
    "c",           "c++",           "cpp-output", "c++-cpp-output", "assembler", "assembler-with-cpp",
    "objective-c", "objective-c++", "cuda"};
constexpr std::array kSourceExtensions = {".c", ".cc", ".cp", ".cpp", ".cxx", ".c++", ".C",  ".CPP",
                                          ".i", ".ii", ".s",  ".S",   ".sx",  ".m",   ".mm", ".cu"};
constexpr std::array kHeaderExtensions = {".h", ".hh", ".hpp", ".hxx", ".h++", ".H", ".hp", ".tcc"};

struct Source {
  std::string path;
  std::string language;
};

struct Scan {
  Strings arguments;
  std::vector<Source> sources;
  std::string language = "none";
  std::string_view suffix;
  std::optional<std::string> output;
  FreeNameScan names;
  bool precompiles = false;
  bool targets_this_cpu = false;
};

void expand(const Strings& arguments, ResponseFiles& files, int depth, Strings& expanded) {
  for (const std::string& argument : arguments) {
    // The name stays, so that it is part of the key.
    expanded.push_back(argument);
    if (!argument.starts_with('@')) continue;
    expand(split_response_file(files.read(argument.substr(1), depth)), files, depth + 1, expanded);
  }
}

Result<void> apply(const OptionRow& row, std::string_view value, Scan& scan) {
  switch (row.role) {
    case Role::Phase:
      if (scan.suffix != ".s") scan.suffix = row.suffix;
      break;
    case Role::Output:
      scan.output = value;
      break;
    case Role::Language:
      scan.language = value;
      break;
    case Role::Architecture:
      scan.targets_this_cpu |= value.starts_with("native");
      break;
    case Role::PreprocessorOptions:
      for (const std::string_view option : split(value, ',')) {
        const auto match = match_gnu_option(option);
        if (match && match->row->role == Role::Bypass)
          return Uncacheable{match->row->bypass, std::string(option)};
        scan.precompiles |= match && match->row->role == Role::Precompiles;
      }
      break;
    default:
      break;
  }
  return ok();
}

Result<Scan> scan_arguments(const Strings& arguments, ResponseFiles& files) {
  Scan scan;
  expand(arguments, files, 0, scan.arguments);
  const Strings& words = scan.arguments;
  const auto next_after = [&](size_t at) {
    size_t next = at + 1;
    while (next < words.size() && words[next].starts_with('@')) ++next;
    return next;
  };

  std::optional<Uncacheable> unknown;
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    if (word.starts_with('@')) continue;
    if (!word.starts_with('-') || word == "-") {
      scan.sources.push_back({word, scan.language});
      continue;
    }
    const std::optional<OptionMatch> match = match_gnu_option(word);
    if (!match) {
      if (!unknown) unknown = Uncacheable{Reason::UnknownOption, word};
      continue;
    }
    if (match->row->role == Role::Bypass) return Uncacheable{match->row->bypass, word};
    if (match->takes_next()) at = next_after(at);
    if (at == words.size()) return Uncacheable{Reason::MalformedCommand, word + " has no value"};
    const std::string_view value = match->value.value_or(words[at]);
    scan.names.note(*match->row, at, words[at], value);
    if (const auto done = apply(*match->row, value, scan); !done) return done.why();
  }
  if (unknown) return *unknown;
  return scan;
}

bool is_preprocessed(const Source& source) {
  return source.language == "none"
             ? contains(std::array{".i", ".ii", ".s"}, extension_of(source.path))
             : source.language == "assembler" || source.language.ends_with("cpp-output");
}

bool is_header(const Source& source) {
  return source.language == "none" ? contains(kHeaderExtensions, extension_of(source.path))
                                   : source.language.ends_with("-header");
}

bool is_cuda(const Source& source) {
  return source.language == "none" ? source.path.ends_with(".cu") : source.language == "cuda";
}

bool has_source_extension(std::string_view path) { return contains(kSourceExtensions, extension_of(path)); }

Result<void> review_source(const Source& source) {
  if (source.path == "-") return Uncacheable{Reason::UnreadableSource, "standard input"};
  if (has_text(base_name(source.path), "tmpxft_")) return Uncacheable{Reason::NvccStep, source.path};
  const bool by_name = source.language == "none";
  if (is_header(source) ||
      (by_name ? has_source_extension(source.path) : contains(kLanguages, source.language)))
    return ok();
  return Uncacheable{Reason::UnsupportedLanguage, by_name ? source.path : source.language};
}

Result<Invocation> split_sources(const Strings& arguments, const Scan& scan) {
  const auto is_odd = [](const Source& source) {
    return is_header(source) || is_cuda(source) || (source.language != "none" && !review_source(source));
  };
  const auto is_source = [](const Source& source) { return static_cast<bool>(review_source(source)); };
  std::optional<Invocation::Split> split =
      std::ranges::any_of(scan.sources, is_odd)
          ? std::nullopt
          : split_command(arguments, {}, {match_gnu_option, has_source_extension});
  if (split) return Invocation{.split = std::move(*split)};
  if (!scan.suffix.empty()) return Uncacheable{Reason::MultipleSources};
  return Uncacheable{Reason::Link, std::ranges::any_of(scan.sources, is_source) ? "with sources" : ""};
}

}  // namespace

Result<Invocation> parse_gnu(const Strings& arguments, const ReadFile& read_file) {
  ResponseFiles files(read_file);
  Result<Scan> scan = scan_arguments(arguments, files);
  if (!scan) return scan.why();
  if (scan->sources.empty()) return Uncacheable{Reason::NoSource};
  const Source& source = scan->sources[0];
  if (scan->sources.size() > 1 || (scan->suffix.empty() && !is_header(source)))
    return split_sources(arguments, *scan);
  if (const auto done = review_source(source); !done) return done.why();
  const bool precompiles = is_header(source) || scan->precompiles;
  if (precompiles && scan->suffix == ".s") return Uncacheable{Reason::PrecompiledHeader, "-S"};
  Invocation invocation{
      .source = source.path,
      .output = scan->output.value_or(
          is_header(source) ? source.path + ".gch" : std::string(stem_of(source.path)).append(scan->suffix)),
      .arguments = std::move(scan->arguments),
      .is_preprocessed = is_preprocessed(source),
      .may_hide_paths = precompiles || is_cuda(source),
      .precompiles_header = precompiles,
      .targets_this_cpu = scan->targets_this_cpu};
  invocation.free_names = std::move(scan->names).finish(invocation);
  return invocation;
}

Result<void> review_host_options(const Strings& options, ResponseFiles& files, Invocation& invocation) {
  const Result<Scan> scan = scan_arguments(options, files);
  if (!scan) return scan.why();
  if (!scan->sources.empty()) return Uncacheable{Reason::MultipleSources, scan->sources[0].path};
  invocation.targets_this_cpu |= scan->targets_this_cpu;
  for (const std::string& argument : scan->arguments) invocation.implicit_arguments.push_back(argument);
  return ok();
}

}  // namespace kiln
