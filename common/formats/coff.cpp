#include "common/formats/coff.h"

#include <algorithm>
#include <array>

#include "common/formats/bytes.h"

namespace kiln {
namespace {

bool is_big(std::string_view start) { return start.starts_with(std::string_view("\0\0\xFF\xFF\2\0", 6)); }

}  // namespace

CoffHeader::CoffHeader(std::string_view start)
    : sections_offset(is_big(start) ? kMaxSize : 20 + value_at<uint16_t>(start, 16)),
      section_count(is_big(start) ? value_at<uint32_t>(start, 44) : value_at<uint16_t>(start, 2)),
      symbols_offset(value_at<uint32_t>(start, is_big(start) ? 48 : 8)),
      symbol_count(value_at<uint32_t>(start, is_big(start) ? 52 : 12)),
      symbol_size(is_big(start) ? 20 : 18) {}

CoffSection::CoffSection(std::string_view header)
    : name(header.substr(0, std::min<size_t>(8, header.substr(0, 8).find('\0')))),
      size(value_at<uint32_t>(header, 16)),
      offset(value_at<uint32_t>(header, 20)),
      relocations_offset(value_at<uint32_t>(header, 24)),
      relocation_count(value_at<uint16_t>(header, 32)),
      flags(value_at<uint32_t>(header, 36)) {}

bool is_coff(std::string_view start) {
  // x64, x86, ARM64, ARM64EC and ARM.
  constexpr std::array kMachines = {"\x64\x86", "\x4C\x01", "\x64\xAA", "\x41\xA6", "\xC4\x01"};
  return is_big(start) ||
         std::ranges::any_of(kMachines, [&](const char* machine) { return start.starts_with(machine); });
}

}  // namespace kiln
