#include "common/config/checkout.h"

#include <array>
#include <filesystem>

#include "common/os/files.h"

namespace kiln {
namespace {

constexpr size_t kMaxFileSize = 16 << 20;

bool has(std::string_view directory, std::string_view name) {
  return lstat_file(join_path(directory, name)).has_value();
}

std::string contents_of(std::string_view directory, std::string_view name) {
  try {
    return read_file(join_path(directory, name), kMaxFileSize);
  } catch (const std::runtime_error&) {
    return "";
  }
}

// `directory` and those above it, without the file system's own top.
std::vector<std::string_view> upwards_from(std::string_view directory) {
  std::vector<std::string_view> all;
  for (; parent_of(directory) != directory; directory = parent_of(directory)) all.push_back(directory);
  return all;
}

// Where the leading ../ of a relative path lead, and the rest of it.
std::pair<std::string_view, std::string_view> climb(std::string_view directory, std::string_view path) {
  for (; is_within(path, ".."); path.remove_prefix(std::min<size_t>(path.size(), 3)))
    directory = parent_of(directory);
  return {directory, path};
}

// A submodule belongs to the checkout around it.
bool is_top_of_git(std::string_view directory) {
  const std::optional<FileStat> git = lstat_file(join_path(directory, ".git"));
  if (!git || !git->is_regular()) return git.has_value();
  const std::string link = contents_of(directory, ".git");
  return !link.starts_with("gitdir: ..") || !has_text(link, "/modules/");
}

class Search {
 public:
  Search(const std::string& directory, const Strings& arguments, const Environment& environment)
      : directory_(directory), arguments_(arguments), environment_(environment) {}

  Checkout run() && {
    find_random_directories();
    const std::string source = guess_source();
    const std::optional<std::string_view> build = find_build_directory();
    found_.build = build.value_or(directory_);
    found_.is_built_in_place = !build && is_within(source, directory_);
    // A build directory holds generated sources, and clones of other projects.
    const bool is_generated = build && is_within(source, *build);
    if (!is_generated) found_.sources = top_above(source.empty() ? directory_ : parent_of(source));
    if (found_.sources.empty() && build) found_.sources = configured_sources(*build);
    if (!found_.sources.empty() && !is_within(directory_, found_.sources)) {
      std::error_code missing;
      found_.sources = std::filesystem::canonical(found_.sources, missing).generic_string();
    }
    find_directory_above();
    return std::move(found_);
  }

 private:
  std::string guess_source() const {
    constexpr std::array kExtensions = {".c",  ".cc", ".cpp", ".cxx", ".c++", ".C",
                                        ".cu", ".m",  ".mm",  ".s",   ".S"};
    for (size_t at = arguments_.size(); at-- > 1;) {
      const std::string& word = arguments_[at];
      if (word.starts_with('-') || arguments_[at - 1] == "-o" || !contains(kExtensions, extension_of(word)))
        continue;
      const auto [start, rest] = climb(directory_, word);
      return absolute_path(start, rest);
    }
    return "";
  }

  std::optional<std::string_view> find_build_directory() const {
    for (const std::string_view directory : upwards_from(directory_)) {
      if (has(directory, "CMakeCache.txt") || has(directory, "build.ninja")) return directory;
      if (contains(found_.random, directory)) break;
    }
    return std::nullopt;
  }

  std::string top_above(std::string_view start) const {
    std::string_view package;
    for (const std::string_view directory : upwards_from(start)) {
      if (is_top_of_git(directory)) return std::string(directory);
      if (!run_.empty() && (has(directory, "pyproject.toml") || has(directory, "setup.py")))
        package = directory;
      if (contains(found_.random, directory)) return std::string(package.empty() ? directory : package);
    }
    return std::string(package);
  }

  std::string configured_sources(std::string_view build) const {
    constexpr std::string_view kLabel = "\nCMAKE_HOME_DIRECTORY:INTERNAL=";
    const std::string cache = contents_of(build, "CMakeCache.txt");
    const size_t label = cache.rfind(kLabel);
    if (label == std::string::npos) return top_above(build);
    const size_t start = label + kLabel.size();
    const std::string home =
        absolute_path(build, trimmed(cache.substr(start, cache.find('\n', start) - start)));
    const std::string top = top_above(home);
    return top.empty() ? home : top;
  }

  void find_directory_above() {
    std::string_view highest = directory_;
    for (const std::string_view word : arguments_) {
      const std::string_view reached = climb(directory_, word.substr(word.starts_with("-I") ? 2 : 0)).first;
      if (reached.size() < highest.size()) highest = reached;
    }
    if (!is_within(highest, found_.build) && (found_.sources.empty() || !is_within(highest, found_.sources)))
      found_.above = highest;
  }

  bool is_random(std::string_view directory, std::string_view temporary) const {
    constexpr size_t kShortestName = 10;
    const std::string_view name = base_name(directory);
    const std::string_view parent = base_name(parent_of(directory));
    const auto starts_name = [&](const char* start) { return name.starts_with(start); };
    // pip's, then those of `build`, uv and Python's tempfile.
    const bool is_named_so = std::ranges::any_of(std::array{"pip-req-build-", "pip-build-env-", "build-env-",
                                                            "build-via-sdist-", ".tmp"},
                                                 starts_name) ||
                             parent.starts_with("pip-install-") || parent.starts_with("pip-wheel-") ||
                             (starts_name("tmp") && parent_of(directory) == temporary);
    return is_named_so && name.size() >= kShortestName &&
           !is_within(run_.substr(run_.find(':') + 1), directory);
  }

  void find_random_directories() {
    if (run_.empty()) return;
    const std::string temporary = absolute_path(directory_, environment_.temporary_directory());
    const auto add_from = [&](std::string_view word) {
      if (word.starts_with("-D") || !contains(word, '/')) return;
      const std::string_view path = word.starts_with('-') ? word.substr(word.find('/')) : word;
      for (const std::string_view directory : upwards_from(is_absolute(path) ? path : "/")) {
        if (is_random(directory, temporary) && !contains(found_.random, directory))
          found_.random.emplace_back(directory);
      }
    };
    add_from(directory_);
    std::ranges::for_each(arguments_, add_from);
  }

  const std::string& directory_;
  const Strings& arguments_;
  const Environment& environment_;
  const std::string_view run_ = environment_.value_or(kBuildVariable, "");
  Checkout found_;
};

}  // namespace

Checkout find_checkout(const std::string& directory, const Strings& arguments,
                       const Environment& environment) {
  return is_absolute(directory) ? Search(directory, arguments, environment).run() : Checkout();
}

}  // namespace kiln
