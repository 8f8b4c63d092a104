#pragma once

#include <bitset>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/base/text.h"

namespace kiln {

// Looks for many strings of two bytes or more in one pass over a stream.
class PatternSearch {
 public:
  explicit PatternSearch(Strings patterns);

  void feed(std::string_view bytes);
  bool has_found(size_t index) const { return found_[index]; }

 private:
  const Strings patterns_;
  std::vector<bool> found_;
  std::bitset<1 << 16> starts_;
  std::unordered_multimap<uint16_t, size_t> by_start_;
  size_t longest_ = 0;
  std::string window_;
};

}  // namespace kiln
