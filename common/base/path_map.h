#pragma once

#include <cstdint>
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
inline constexpr std::string_view kRootDigits = "0123456789ab";
inline std::string numbered_root(size_t index) { return std::string(kNumberedRoots) + kRootDigits.at(index); }

// A bit for each root, by its number.
using RootSet = uint32_t;
inline RootSet root_bit(size_t index) { return RootSet{1} << index; }

// One checkout's roots, and the numbered names that all checkouts share.
class PathMap {
 public:
  template <typename Range>
  explicit PathMap(const Range& directories) : directories_(directories.begin(), directories.end()) {}

  bool empty() const { return directories_.empty(); }
  const Strings& directories() const { return directories_; }
  // The innermost root that holds `path`.
  std::optional<size_t> index_of(std::string_view path) const;
  // All roots that hold it.
  RootSet above(std::string_view path) const;
  // The roots that stand anywhere in the text, in any of their spellings().
  RootSet held_in(std::string_view text) const;
  // As compilers write a root's path: plain, with octal escapes, or as in a URL.
  Strings spellings(size_t index) const;

  // These replace each path's root, in a path, an option or running text.
  std::string to_portable(std::string_view text) const;
  std::string to_local(std::string_view text) const;
  // The same roots as a depfile spells them.
  PathMap escaped_for_make() const;

 private:
  Strings directories_;
};

}  // namespace kiln
