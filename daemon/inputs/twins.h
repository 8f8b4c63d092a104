#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/files.h"

namespace kiln {

// For #pragma once, gcc takes two files with equal contents as one if their mtimes agree to the
// second, and clang if they are one inode. So which twins agree is an input.
class Twins {
 public:
  void add(std::string_view digest, const Stamp& stamp) { twins_.push_back({std::string(digest), stamp}); }
  // Empty if there are none.
  std::string signature() const;

 private:
  struct Twin {
    std::string digest;
    Stamp stamp;
  };
  std::vector<Twin> twins_;
};

}  // namespace kiln
