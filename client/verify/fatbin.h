#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

// How many more bytes a file may be taken apart into. Its parts can overlap, nest and be compressed, so its
// own size is no limit.
class Allowance {
 public:
  explicit Allowance(uint64_t bytes) : left_(bytes) {}

  void spend(uint64_t bytes) {
    if (bytes > left_) throw std::length_error("a file's parts are too large");
    left_ -= bytes;
  }

 private:
  uint64_t left_;
};

struct DeviceImage {
  std::string name;  // As sm_90 or compute_90.
  std::string bytes;
};

bool is_fatbin(std::string_view bytes);
// Its cubins and PTX, unpacked. Throws std::logic_error if it is malformed.
std::vector<DeviceImage> images_in_fatbin(std::string_view bytes, Allowance& allowance);

}  // namespace kiln
