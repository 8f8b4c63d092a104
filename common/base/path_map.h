#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/text.h"

namespace kiln {

// The name by which every step knows its compile's scratch directory, through an inherited descriptor.
// Tools write temporary paths into their outputs, and this one is the same for all compiles.
// Windows has no such name, so there the launcher puts the real one in its place as it starts a step.
inline constexpr int kScratchDescriptor = 200;
inline constexpr std::string_view kScratch = kIsWindows ? "0:/scratch" : "/proc/self/fd/200";

inline constexpr std::string_view kNumberedRoots = "/kiln-root/";
inline std::string numbered_root(size_t index) { return std::string(kNumberedRoots) + std::to_string(index); }

// One checkout's base directories, and the numbered names that all checkouts share.
class PathMap {
 public:
  template <typename Range>
  explicit PathMap(const Range& directories) : directories_(directories.begin(), directories.end()) {}

  bool empty() const { return directories_.empty(); }
  const Strings& directories() const { return directories_; }
  // The innermost root that holds `path`.
  std::optional<size_t> index_of(std::string_view path) const;

  // These replace each path's root, in a path, an option or running text.
  std::string to_portable(std::string_view text) const;
  std::string to_local(std::string_view text) const;
  // The same roots as a depfile spells them.
  PathMap escaped_for_make() const;

 private:
  Strings directories_;
};

}  // namespace kiln
