#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "common/formats/elf_types.h"
#include "common/os/files.h"

namespace kiln {

inline constexpr std::string_view kElfMagic = "\177ELF";

// Where the parts of an ELF file lie, for any word size and byte order.
struct ElfLayout {
  struct Section {
    uint64_t type = 0;
    uint64_t flags = 0;
    uint64_t offset = 0;
    uint64_t size = 0;

    // Loaded, and neither code nor the linker's tables.
    bool is_program_data() const {
      return type == SHT_PROGBITS && (flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC;
    }
    bool is_compressed() const { return (flags & SHF_COMPRESSED) != 0; }
  };

  bool is_program = false;  // Or a shared library.
  std::string interpreter;  // What the kernel loads to start it. No trace shows that.
  std::vector<Section> sections;
};

// Nothing unless the file is ELF, and has all the bytes that its headers announce.
std::optional<ElfLayout> read_elf_layout(const Handle& file);

}  // namespace kiln
