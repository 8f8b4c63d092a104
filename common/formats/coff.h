#pragma once

#include <cstdint>
#include <string_view>

namespace kiln {

// The headers of a COFF object, as in Microsoft's "PE Format" and winnt.h's ANON_OBJECT_HEADER_BIGOBJ.
// The constructors throw std::out_of_range if the bytes are too few.

struct CoffHeader {
  static constexpr size_t kMaxSize = 56;

  explicit CoffHeader(std::string_view start);

  // The table of long names follows the symbols, and starts with its own length.
  uint64_t names_offset() const { return symbols_offset + symbol_count * symbol_size; }

  uint64_t sections_offset;
  uint64_t section_count;
  uint64_t symbols_offset;
  uint64_t symbol_count;
  uint64_t symbol_size;
};

struct CoffSection {
  static constexpr size_t kSize = 40;

  explicit CoffSection(std::string_view header);

  std::string_view name;  // Points into `header`. A long one is a slash and an offset among the names.
  uint32_t size;
  uint32_t offset;  // 0 if it takes no room in the file.
  uint32_t relocations_offset;
  uint16_t relocation_count;
  uint32_t flags;
};

bool is_coff(std::string_view start);

}  // namespace kiln
