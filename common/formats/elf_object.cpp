#include "common/formats/elf_object.h"

#include <algorithm>
#include <tuple>

#include "common/formats/bytes.h"
#include "common/formats/elf_layout.h"

namespace kiln {
namespace {

constexpr uint64_t kWordSize = 8;
constexpr uint64_t kMaxAlignment = 1 << 21;

void require(bool holds) {
  if (!holds) throw std::out_of_range("not a relocatable ELF object of 64 bits");
}

uint64_t size_in_file(const Elf64_Shdr& section) {
  return section.sh_type == SHT_NOBITS ? 0 : section.sh_size;
}

uint64_t aligned(uint64_t offset, uint64_t alignment) {
  return alignment <= 1 ? offset : (offset + alignment - 1) / alignment * alignment;
}

template <typename Value>
std::string_view bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace

ElfObject::ElfObject(std::string_view bytes) : bytes_(bytes), header_(value_at<Elf64_Ehdr>(bytes, 0)) {
  require(bytes.starts_with(kElfMagic) && header_.e_ident[EI_CLASS] == ELFCLASS64 &&
          header_.e_ident[EI_DATA] == ELFDATA2LSB && header_.e_type == ET_REL && header_.e_phnum == 0);
  // The first section holds the numbers that are too large for the header.
  const auto first = value_at<Elf64_Shdr>(bytes, header_.e_shoff);
  const uint64_t count = header_.e_shnum != 0 ? header_.e_shnum : first.sh_size;
  uint64_t total = 0;
  for (uint64_t index = 0; index < count; ++index) {
    const Elf64_Shdr& section =
        sections_.emplace_back(value_at<Elf64_Shdr>(bytes, header_.e_shoff + index * sizeof first));
    if (index == 0) continue;
    require(contents_of(index).size() == size_in_file(section) && section.sh_addralign <= kMaxAlignment);
    total += size_in_file(section);
    file_order_.push_back(index);
  }
  require(total <= bytes.size());
  names_ = contents_of(header_.e_shstrndx != SHN_XINDEX ? header_.e_shstrndx : first.sh_link);
  std::ranges::sort(file_order_, {}, [&](size_t index) {
    return std::tuple(sections_[index].sh_offset, size_in_file(sections_[index]), index);
  });
}

std::string_view ElfObject::name_of(size_t section) const {
  const std::string_view name = names_.substr(sections_.at(section).sh_name);
  return name.substr(0, name.find('\0'));
}

std::string_view ElfObject::contents_of(size_t section) const {
  return bytes_.substr(sections_.at(section).sh_offset, size_in_file(sections_[section]));
}

uint64_t ElfObject::lay_out(std::vector<Elf64_Shdr>& sections, uint64_t max_alignment) const {
  uint64_t end = sizeof header_;
  for (const size_t index : file_order_) {
    Elf64_Shdr& section = sections[index];
    section.sh_offset = aligned(end, std::min<uint64_t>(section.sh_addralign, max_alignment));
    end = section.sh_offset + size_in_file(section);
  }
  return aligned(end, kWordSize);
}

std::string ElfObject::with_contents(size_t section, std::string_view contents) const {
  std::vector<Elf64_Shdr> sections = sections_;
  const auto explains_offsets = [&](uint64_t max_alignment) {
    lay_out(sections, max_alignment);
    return std::ranges::equal(sections, sections_, {}, &Elf64_Shdr::sh_offset, &Elf64_Shdr::sh_offset);
  };
  // Assemblers put sections one after another. Some align each fully, and some to a word at most.
  const bool aligns_to_words = !explains_offsets(kMaxAlignment) && explains_offsets(kWordSize);
  require(sections.at(section).sh_type == SHT_PROGBITS);
  sections[section].sh_size = contents.size();
  Elf64_Ehdr header = header_;
  header.e_shoff = lay_out(sections, aligns_to_words ? kWordSize : kMaxAlignment);

  std::string object(bytes_of(header));
  object.reserve(header.e_shoff + sections.size() * sizeof(Elf64_Shdr));
  for (const size_t index : file_order_) {
    object.resize(sections[index].sh_offset);
    object += index == section ? contents : contents_of(index);
  }
  object.resize(header.e_shoff);
  for (const Elf64_Shdr& entry : sections) object += bytes_of(entry);
  return object;
}

}  // namespace kiln
