#include "daemon/compilers/cl.h"

#include <array>
#include <utility>

#include "daemon/compilers/option.h"
#include "daemon/compilers/response_files.h"
#include "daemon/compilers/words.h"

namespace kiln {
namespace {

constexpr std::array kSourceExtensions = {".c", ".cc", ".cpp", ".cxx", ".c++", ".i", ".ii"};

std::optional<Refusal> expand(const Strings& words, ResponseFiles& files, int depth, Strings& expanded) {
  for (const std::string& word : words) {
    if (!word.starts_with('@')) {
      expanded.push_back(word);
      continue;
    }
    const Result<std::string> text = files.read(word.substr(1), depth, ResponseFiles::Encodings::ByMark);
    if (!text) return text.refusal();
    if (auto refusal = expand(split_windows_words(*text), files, depth + 1, expanded)) return refusal;
  }
  return std::nullopt;
}

class ClParser {
 public:
  Result<Invocation> parse(Strings words) && {
    bool has_only_sources = false;
    for (size_t at = 0; at < words.size(); ++at) {
      const std::string& word = words[at];
      if (word == "--" && !std::exchange(has_only_sources, true)) continue;
      std::optional<OptionMatch> match = has_only_sources ? std::nullopt : match_cl_option(word);
      const bool is_clangs = !match && !has_only_sources && word.starts_with('-');
      if (is_clangs && !(match = match_gnu_option(word))) return Refusal{Reason::UnknownOption, word};
      if (!match) {
        if (auto refusal = add_input(word)) return *refusal;
        continue;
      }
      if (match->row->role == Role::Bypass) return Refusal{match->row->bypass, word};
      if (match->takes_next() && ++at == words.size())
        return Refusal{Reason::MalformedCommand, word + " has no value"};
      const std::string value(match->value.value_or(words[at]));
      invocation_.targets_this_cpu |= has_text(word + value, "=native");
      if (auto refusal = apply(match->row->role, value)) return *refusal;
    }
    invocation_.arguments = std::move(words);
    return finish();
  }

 private:
  // An absolute path looks like an option, so only its ending tells them apart.
  std::optional<Refusal> add_input(const std::string& word) {
    if (contains(kSourceExtensions, lower_case(extension_of(word)))) {
      sources_.push_back(word);
      return std::nullopt;
    }
    return Refusal{word.starts_with('/') && extension_of(word).empty() ? Reason::UnknownOption
                                                                       : Reason::UnsupportedLanguage,
                   word};
  }

  std::optional<Refusal> apply(Role role, const std::string& value) {
    compiles_only_ |= role == Role::Phase;
    if (role == Role::Output) invocation_.output = value;
    if (role == Role::Source) sources_.push_back(value);
    if (role != Role::HostOptions && role != Role::PreprocessorOptions) return std::nullopt;
    invocation_.implicit_arguments.push_back(value);
    const std::optional<OptionMatch> inner = match_gnu_option(value);
    return inner && inner->row->role == Role::Bypass ? std::optional(Refusal{inner->row->bypass, value})
                                                     : std::nullopt;
  }

  Result<Invocation> finish() {
    if (sources_.empty()) return Refusal{Reason::NoSource};
    if (!compiles_only_) return Refusal{Reason::Link};
    if (sources_.size() > 1) return Refusal{Reason::MultipleSources};
    invocation_.source = sources_[0];
    std::string& output = invocation_.output;
    if (output.empty() || output.ends_with('/')) {
      output.append(stem_of(sources_[0])).append(".obj");
    } else if (extension_of(output).empty()) {
      output += ".obj";
    }
    return std::move(invocation_);
  }

  Invocation invocation_{.kind = Invocation::Kind::Cl};
  Strings sources_;
  bool compiles_only_ = false;
};

}  // namespace

Result<Invocation> parse_cl(const Strings& arguments, const Environment& environment,
                            const ReadFile& read_file) {
  Strings words = split_windows_words(environment.value_or("CL", ""));
  ResponseFiles files(read_file);
  if (auto refusal = expand(arguments, files, 0, words)) return *refusal;
  for (std::string& word : split_windows_words(environment.value_or("_CL_", "")))
    words.push_back(std::move(word));
  return ClParser().parse(std::move(words));
}

}  // namespace kiln
