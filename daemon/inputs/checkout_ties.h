#pragma once

#include <set>
#include <string>

#include "common/roots.h"
#include "daemon/inputs/memo.h"

// A result is shared between checkouts unless something spells out a path into this one.
namespace kiln {

// How an include would start that reaches a root from one of these directories above it.
Strings relative_ways_into(const Roots& roots, const std::set<std::string>& directories);

// Looks at every byte, so it suits objects.
bool file_holds_root(const std::string& path, const Roots& roots);

class RootMentions {
 public:
  // Whether a source or script names a root, or one of `ways_in`.
  bool in_text_file(const std::string& path, const Stamp& stamp, const Roots& roots, const Strings& ways_in);

 private:
  Memo<bool> answers_{100'000};
};

}  // namespace kiln
