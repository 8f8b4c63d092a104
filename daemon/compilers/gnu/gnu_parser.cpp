#include "daemon/compilers/gnu/gnu_parser.h"

#include <array>

#include "common/base/words.h"
#include "common/os/response_files.h"
#include "daemon/compilers/driver/option.h"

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
  Strings words = scan.arguments;
  std::erase_if(words, [](const std::string& word) { return word.starts_with('@'); });

  std::optional<Uncacheable> unknown;
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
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
    if (match->takes_next() && ++at == words.size())
      return Uncacheable{Reason::MalformedCommand, word + " has no value"};
    if (const auto done = apply(*match->row, match->value.value_or(words[at]), scan); !done)
      return done.why();
  }
  if (unknown) return *unknown;
  return scan;
}

bool is_preprocessed(const Source& source) {
  return source.language == "none"
             ? contains(std::array{".i", ".ii", ".s"}, extension_of(source.path))
             : source.language == "assembler" || source.language.ends_with("cpp-output");
}

Result<void> review_source(const Source& source) {
  if (source.path == "-") return Uncacheable{Reason::UnreadableSource, "standard input"};
  if (has_text(base_name(source.path), "tmpxft_")) return Uncacheable{Reason::NvccStep, source.path};
  const bool by_name = source.language == "none";
  const std::string_view extension = extension_of(source.path);
  if (by_name ? contains(kHeaderExtensions, extension) : source.language.ends_with("-header")) {
    return Uncacheable{Reason::PrecompiledHeader, source.path};
  }
  if (by_name ? contains(kSourceExtensions, extension) : contains(kLanguages, source.language)) return ok();
  return Uncacheable{Reason::UnsupportedLanguage, by_name ? source.path : source.language};
}

}  // namespace

Result<Invocation> parse_gnu(const Strings& arguments, const ReadFile& read_file) {
  ResponseFiles files(read_file);
  Result<Scan> scan = scan_arguments(arguments, files);
  if (!scan) return scan.why();
  if (scan->sources.empty()) return Uncacheable{Reason::NoSource};
  const Source& source = scan->sources[0];
  const Result<void> suitable = review_source(source);
  if (scan->suffix.empty() && (suitable || suitable.why().reason != Reason::PrecompiledHeader)) {
    return Uncacheable{Reason::Link};
  }
  if (scan->sources.size() > 1) return Uncacheable{Reason::MultipleSources};
  if (!suitable) return suitable.why();
  return Invocation{.source = source.path,
                    .output = scan->output.value_or(std::string(stem_of(source.path)).append(scan->suffix)),
                    .arguments = std::move(scan->arguments),
                    .is_preprocessed = is_preprocessed(source),
                    .targets_this_cpu = scan->targets_this_cpu};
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
