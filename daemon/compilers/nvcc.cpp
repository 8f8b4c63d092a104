#include "daemon/compilers/nvcc.h"

#include <array>
#include <set>

#include "daemon/compilers/gnu.h"
#include "daemon/compilers/option.h"
#include "daemon/compilers/response_files.h"
#include "daemon/compilers/words.h"

namespace kiln {
namespace {

constexpr std::array kSourceExtensions = {".cu", ".c", ".cc", ".cpp", ".cxx", ".ptx"};

bool is_source(const std::string& path) { return contains(kSourceExtensions, extension_of(path)); }

class NvccParser {
 public:
  explicit NvccParser(const ReadFile& read_file) : read_file_(read_file), files_(read_file) {}

  std::optional<Refusal> scan(const Strings& words, int depth) {
    for (size_t at = 0; at < words.size(); ++at) {
      const size_t first = at;
      const std::string& word = words[at];
      const bool is_option = word.starts_with('-') && word != "-";
      std::optional<OptionMatch> match = match_nvcc_option(word);
      const bool own = match.has_value();
      if (!own) match = match_gnu_option(word);
      if (is_option && !match) return Refusal{Reason::UnknownOption, word};
      if (match && match->row->role == Role::Bypass) return Refusal{match->row->bypass, word};
      if (match && match->takes_next() && ++at == words.size()) {
        return Refusal{Reason::MalformedCommand, word + " has no value"};
      }
      const bool is_keyed = !match || match->row->role != Role::Parallelism;
      for (size_t taken = first; taken <= at; ++taken) {
        // nvcc pastes its arguments into shell commands.
        if (has_substitution(words[taken])) substitution_ = words[taken];
        if (is_keyed) invocation_.arguments.push_back(words[taken]);
        if (is_option && !own) host_options_.push_back(words[taken]);
      }
      if (!is_option) sources_.push_back(word);
      if (!own) continue;
      if (auto refusal = apply(*match->row, match->value.value_or(words[at]), depth)) return refusal;
    }
    return std::nullopt;
  }

  Result<Invocation> finish() && {
    if (sources_.empty()) return Refusal{Reason::NoSource};
    if (suffix_.empty()) return Refusal{Reason::Link};
    const bool links = invocation_.kind == Invocation::Kind::DeviceLink;
    if (links && std::ranges::any_of(sources_, is_source)) return Refusal{Reason::Link, "with sources"};
    if (!links && sources_.size() > 1) return Refusal{Reason::MultipleSources};
    const std::string& source = sources_[0];
    if (source == "-") return Refusal{Reason::UnreadableSource, "standard input"};
    if (!links && !has_language_ && !is_source(source)) {
      return Refusal{Reason::UnsupportedLanguage, source};
    }
    if (substitution_) return Refusal{Reason::ShellExpansion, *substitution_};
    if (auto refusal = review_host_options(host_options_, read_file_, invocation_)) return *refusal;

    invocation_.source = source;
    const std::string_view stem = links                  ? "a_dlink"
                                  : suffix_ == ".cpp.ii" ? base_name(source)
                                                         : stem_of(source);
    invocation_.output = join_path(output_directory_, output_.value_or(std::string(stem).append(suffix_)));
    // nvcc puts the directory in front even of an absolute target.
    invocation_.depfile.target =
        (output_directory_.empty() ? "" : output_directory_ + '/') +
        depfile_target_.value_or(output_.value_or(std::string(stem_of(source)) + ".o"));
    return std::move(invocation_);
  }

 private:
  std::optional<Refusal> apply(const OptionRow& row, std::string_view value, int depth) {
    switch (row.role) {
      case Role::DepfileTarget:
        depfile_target_ = value;
        break;
      case Role::UserHeadersOnly:
        invocation_.depfile.system_headers = false;
        break;
      case Role::PhonyTargets:
        invocation_.depfile.phony_targets = true;
        break;
      case Role::DeviceLink:
        invocation_.kind = Invocation::Kind::DeviceLink;
        [[fallthrough]];
      case Role::Phase:
        if (suffix_.empty() || suffix_ == ".o") suffix_ = row.suffix;  // The earlier phase wins.
        break;
      case Role::Output:
        output_ = value;
        break;
      case Role::OutputDirectory:
        output_directory_ = value;
        break;
      case Role::Language:
        has_language_ = true;
        break;
      case Role::Architecture:
        invocation_.targets_this_gpu |= has_text(value, "native");
        break;
      case Role::HostOptions:
        add_host_options(value);
        break;
      case Role::OptionsFile:
        return read_options_files(value, depth);
      default:
        break;
    }
    return std::nullopt;
  }

  void add_host_options(std::string_view list) {
    for (const std::string& item : split_nvcc_list(list)) {
      const std::optional<Strings> words = split_shell_words(item);
      if (!words) {
        substitution_ = item;
        continue;
      }
      host_options_.insert(host_options_.end(), words->begin(), words->end());
    }
  }

  std::optional<Refusal> read_options_files(std::string_view list, int depth) {
    for (const std::string& path : split_nvcc_list(list)) {
      const Result<std::string> text = files_.read(path, depth);
      if (!text) return text.refusal();
      if (auto refusal = scan(split_nvcc_words(*text), depth + 1)) return refusal;
    }
    return std::nullopt;
  }

  const ReadFile& read_file_;
  ResponseFiles files_;
  Invocation invocation_{.kind = Invocation::Kind::Nvcc};
  Strings sources_;
  Strings host_options_;
  std::string_view suffix_;
  std::optional<std::string> output_;
  std::optional<std::string> depfile_target_;
  std::string output_directory_;
  std::optional<std::string> substitution_;
  bool has_language_ = false;
};

}  // namespace

Result<Invocation> parse_nvcc(const Strings& arguments, const Environment& environment,
                              const ReadFile& read_file) {
  Strings words = split_nvcc_words(environment.value_or("NVCC_PREPEND_FLAGS", ""));
  words.insert(words.end(), arguments.begin(), arguments.end());
  for (std::string& word : split_nvcc_words(environment.value_or("NVCC_APPEND_FLAGS", ""))) {
    words.push_back(std::move(word));
  }
  NvccParser parser(read_file);
  if (auto refusal = parser.scan(words, 0)) return *refusal;
  return std::move(parser).finish();
}

Strings dry_run_arguments(const Strings& arguments) {
  Strings kept;
  for (size_t at = 0; at < arguments.size(); ++at) {
    const std::optional<OptionMatch> match = match_nvcc_option(arguments[at]);
    const bool is_kept = !match || match->row->role != Role::Parallelism;
    if (is_kept) kept.push_back(arguments[at]);
    if (match && match->takes_next() && ++at < arguments.size() && is_kept) kept.push_back(arguments[at]);
  }
  kept.emplace_back("--dryrun");
  return kept;
}

std::string architectures_in_plan(std::string_view plan) {
  std::set<std::string_view> names;
  // Without a GPU, nvcc warns and takes its default, which a GPU could have too.
  for (const std::string_view prefix : {"compute_", "sm_", "lto_", "Cannot find valid GPU"}) {
    for (size_t at = plan.find(prefix); at != std::string_view::npos; at = plan.find(prefix, at + 1)) {
      names.insert(plan.substr(at, plan.find_first_not_of("0123456789af", at + prefix.size()) - at));
    }
  }
  std::string list;
  for (const std::string_view name : names) list.append(name).append(" ");
  return list;
}

}  // namespace kiln
