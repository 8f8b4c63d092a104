#include "common/base/encoding.h"

#include <filesystem>

namespace kiln {

// A path is the standard library's one converter that is not deprecated, and needs no loadable module.
std::string decode_text_file(std::string_view bytes, Unmarked unmarked) {
  if (bytes.starts_with("\xEF\xBB\xBF")) return std::string(bytes.substr(3));
  const bool is_big_endian = bytes.starts_with("\xFE\xFF");
  if (!is_big_endian && !bytes.starts_with("\xFF\xFE"))
    return unmarked == Unmarked::Ansi ? from_ansi(bytes) : std::string(bytes);
  std::u16string units;
  for (size_t at = 2; at + 1 < bytes.size(); at += 2) {
    const auto first = static_cast<unsigned char>(bytes[at]);
    const auto second = static_cast<unsigned char>(bytes[at + 1]);
    units.push_back(static_cast<char16_t>(is_big_endian ? first << 8 | second : second << 8 | first));
  }
  const std::u8string text = std::filesystem::path(units).u8string();
  return {text.begin(), text.end()};
}

std::string to_utf16_file(std::string_view text) {
  std::string bytes = "\xFF\xFE";
  for (const char16_t unit : std::filesystem::path(std::u8string(text.begin(), text.end())).u16string())
    bytes += {static_cast<char>(unit & 0xFF), static_cast<char>(unit >> 8)};
  return bytes;
}

}  // namespace kiln
