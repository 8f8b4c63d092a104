#include "common/elf_layout.h"

#include <string>

namespace kiln {
namespace {

constexpr uint64_t kExecutable = 2, kSharedLibrary = 3;
constexpr uint64_t kNoBits = 8, kFirstVendorType = 0x7000'0000;

// Many fields are as wide as an address, so their places depend on the word size.
struct Fields {
  size_t word;
  bool is_big_endian;

  uint64_t number(std::string_view bytes, size_t offset, size_t size) const {
    uint64_t value = 0;
    for (size_t index = 0; index < size; ++index)
      value = value << 8 | static_cast<uint8_t>(bytes[offset + (is_big_endian ? index : size - 1 - index)]);
    return value;
  }
  size_t section_size() const { return 16 + 6 * word; }
  ElfLayout::Section section(std::string_view bytes) const {
    return {number(bytes, 4, 4), number(bytes, 8, word), number(bytes, 8 + 2 * word, word),
            number(bytes, 8 + 3 * word, word)};
  }
};

}  // namespace

std::optional<ElfLayout> read_elf_layout(const Handle& file) {
  const std::string header = read_range(file, 0, 64);
  if (header.size() < 64 || !header.starts_with(kElfMagic)) return std::nullopt;
  const Fields fields{header[4] == 1 ? 4U : 8U, header[5] == 2};
  const uint64_t file_size = stamp_of(file).size;
  const auto fits = [&](uint64_t offset, uint64_t count, uint64_t size) {
    return count == 0 || size == 0 || (offset <= file_size && count <= (file_size - offset) / size);
  };
  const auto count_at = [&](size_t index) {
    return fields.number(header, 30 + 3 * fields.word + 2 * index, 2);
  };
  if (!fits(fields.number(header, 24 + fields.word, fields.word), count_at(1), count_at(0)))
    return std::nullopt;

  const uint64_t type = fields.number(header, 16, 2);
  ElfLayout layout{type == kExecutable || type == kSharedLibrary};
  const uint64_t table = fields.number(header, 24 + 2 * fields.word, fields.word);
  if (table == 0) return layout.is_program ? std::optional(layout) : std::nullopt;
  const size_t step = fields.section_size();
  if (!fits(table, 1, step)) return std::nullopt;
  // A count that does not fit into the file's header is in the first section's.
  const std::string first = read_range(file, table, step);
  if (first.size() != step) return std::nullopt;
  const uint64_t count = count_at(3) != 0 ? count_at(3) : fields.section(first).size;
  if (count == 0 || !fits(table, count, step)) return std::nullopt;
  const std::string sections = read_range(file, table, count * step);
  if (sections.size() != count * step) return std::nullopt;
  for (size_t offset = step; offset < sections.size(); offset += step) {
    const ElfLayout::Section section = fields.section(std::string_view(sections).substr(offset, step));
    // Cubins have types of their own for memory that takes no room in the file.
    const bool takes_room = section.type != kNoBits && section.type < kFirstVendorType;
    if (takes_room && !fits(section.offset, section.size, 1)) return std::nullopt;
    layout.sections.push_back(section);
  }
  return layout;
}

}  // namespace kiln
