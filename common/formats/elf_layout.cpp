#include "common/formats/elf_layout.h"

#include <algorithm>
#include <array>
#include <bit>

#include "common/base/paths.h"
#include "common/formats/bytes.h"

namespace kiln {
namespace {

// Its methods throw std::out_of_range where the file lacks bytes.
template <typename FileHeader, typename Segment, typename Section>
class Reader {
 public:
  explicit Reader(const Handle& file) : file_(file), header_(table<FileHeader>(0, 1)[0]) {}

  ElfLayout read() const {
    const uint64_t type = number(header_.e_type);
    ElfLayout layout{type == ET_EXEC || type == ET_DYN};
    for (const Segment& segment : table<Segment>(number(header_.e_phoff), number(header_.e_phnum))) {
      if (number(segment.p_type) != PT_INTERP) continue;
      require_room(number(segment.p_offset), 1, 1);
      const std::string text = read_range(file_, number(segment.p_offset), kMaxPathLength);
      layout.interpreter = text.substr(0, text.find('\0'));
    }
    const uint64_t start = number(header_.e_shoff);
    if (start == 0 && layout.is_program) return layout;

    // A count that does not fit into the file's header is in the first section's.
    uint64_t count = number(header_.e_shnum);
    if (count == 0) count = number(table<Section>(start, 1)[0].sh_size);
    if (start == 0 || count == 0) throw std::out_of_range("it has no sections");
    for (const Section& section : table<Section>(start + sizeof(Section), count - 1)) {
      const ElfLayout::Section& added = layout.sections.emplace_back(
          ElfLayout::Section{number(section.sh_type), number(section.sh_flags), number(section.sh_offset),
                             number(section.sh_size)});
      // Cubins have types of their own for memory that takes no room in the file.
      if (added.type != SHT_NOBITS && added.type < SHT_LOPROC) require_room(added.offset, added.size, 1);
    }
    require_room(start, count, sizeof(Section));
    return layout;
  }

 private:
  template <typename Number>
  uint64_t number(Number field) const {
    auto bytes = std::bit_cast<std::array<char, sizeof field>>(field);
    if ((header_.e_ident[EI_DATA] == ELFDATA2MSB) != (std::endian::native == std::endian::big))
      std::ranges::reverse(bytes);
    return std::bit_cast<Number>(bytes);
  }

  void require_room(uint64_t offset, uint64_t count, uint64_t size) const {
    if (count != 0 && (offset > size_ || count > (size_ - offset) / size))
      throw std::out_of_range("a file is cut short");
  }

  template <typename Row>
  std::vector<Row> table(uint64_t offset, uint64_t count) const {
    require_room(offset, count, sizeof(Row));
    std::vector<Row> rows(count);
    const std::string bytes = count == 0 ? "" : read_range(file_, offset, count * sizeof(Row));
    for (size_t index = 0; index < count; ++index) rows[index] = value_at<Row>(bytes, index * sizeof(Row));
    return rows;
  }

  const Handle& file_;
  const uint64_t size_ = stat_file(file_).size;
  const FileHeader header_;
};

}  // namespace

std::optional<ElfLayout> read_elf_layout(const Handle& file) {
  const std::string start = read_range(file, 0, EI_NIDENT);
  if (start.size() < EI_NIDENT || !start.starts_with(kElfMagic)) return std::nullopt;
  try {
    return start[EI_CLASS] == ELFCLASS32 ? Reader<Elf32_Ehdr, Elf32_Phdr, Elf32_Shdr>(file).read()
                                         : Reader<Elf64_Ehdr, Elf64_Phdr, Elf64_Shdr>(file).read();
  } catch (const std::out_of_range&) {
    return std::nullopt;
  }
}

}  // namespace kiln
