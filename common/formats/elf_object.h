#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/formats/elf_types.h"

namespace kiln {

// A relocatable ELF object of 64 bits, in this machine's byte order.
class ElfObject {
 public:
  // Throws std::out_of_range on anything else. `bytes` must outlive it.
  explicit ElfObject(std::string_view bytes);

  size_t section_count() const { return sections_.size(); }
  std::string_view name_of(size_t section) const;
  std::string_view contents_of(size_t section) const;
  // The object as its assembler would have laid it out with other contents in one section.
  std::string with_contents(size_t section, std::string_view contents) const;

 private:
  // Gives each section its offset, aligned to `max_alignment` at most. Returns that of the section table.
  uint64_t lay_out(std::vector<Elf64_Shdr>& sections, uint64_t max_alignment) const;

  std::string_view bytes_;
  Elf64_Ehdr header_;
  std::vector<Elf64_Shdr> sections_;
  std::vector<size_t> file_order_;
  std::string_view names_;
};

}  // namespace kiln
