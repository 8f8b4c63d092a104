#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/os/files.h"

namespace kiln {

// For #pragma once, gcc takes two files with equal contents as one if their mtimes agree to the
// second, and clang if they are one inode. So which such copies agree is an input.
class PragmaOnceAliases {
 public:
  void add(std::string_view digest, const FileStat& stamp) {
    copies_.push_back({std::string(digest), stamp});
  }
  // Empty if there are none.
  std::string signature() const;

 private:
  struct Copy {
    std::string digest;
    FileStat stamp;
  };
  std::vector<Copy> copies_;
};

}  // namespace kiln
