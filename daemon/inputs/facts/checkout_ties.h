#pragma once

#include <set>
#include <string>

#include "common/base/path_map.h"
#include "daemon/inputs/files/file_kinds.h"

// A result is shared between checkouts unless something spells out a path into this one.
namespace kiln {

// How an include would start that reaches a root from one of these directories above it.
Strings relative_ways_into(const PathMap& path_map, const std::set<std::string>& directories);

// In any spelling that a compiler gives a path: plain, with octal escapes, or as in a URL.
bool holds_root(std::string_view text, const PathMap& path_map);

// Looks at every byte, so it suits objects. True also where a compressed or hashed part could hide a root.
bool output_may_hold_root(const std::string& path, const PathMap& path_map);

class RootMentions {
 public:
  // Whether a source, script or wrapper names a root, or one of `ways_in`. Throws ChangedFile.
  bool in_file(const HashedFile& file, const PathMap& path_map, const Strings& ways_in);

 private:
  Memo<bool> answers_{100'000};
};

}  // namespace kiln
