#pragma once

#include <algorithm>
#include <string_view>

namespace kiln {

inline bool fits_into_header(std::string_view token) {
  return std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter < 0x7f; });
}

}  // namespace kiln
