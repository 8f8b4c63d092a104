#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "common/base/encoding.h"
#include "common/base/text.h"
#include "common/os/files.h"

namespace kiln {

inline bool fits_into_header(std::string_view token) {
  return std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter < 0x7f; });
}

// The one that is given, or else the file's. Empty if there is neither.
inline std::string token_from(const std::string& given, const std::string& file) {
  if (!given.empty() || file.empty()) return given;
  return std::string(trimmed(decode_text_file(read_file(file, 64 << 10), Unmarked::Utf8)));
}

}  // namespace kiln
