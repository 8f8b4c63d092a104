#include <elf.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "daemon/remote/tool_needs.h"

namespace kiln {

std::string interpreter_of(const std::string& program) {
  const Handle file = open_for_reading(program);
  Elf64_Ehdr header{};
  if (pread(file.get(), &header, sizeof header, 0) != sizeof header ||
      std::string_view(reinterpret_cast<const char*>(header.e_ident), SELFMAG) != ELFMAG ||
      header.e_ident[EI_CLASS] != ELFCLASS64) {
    return "";
  }
  for (uint64_t index = 0; index < header.e_phnum; ++index) {
    Elf64_Phdr segment{};
    if (pread(file.get(), &segment, sizeof segment,
              static_cast<off_t>(header.e_phoff + index * sizeof segment)) <= 0)
      break;
    std::array<char, PATH_MAX> path{};
    if (segment.p_type == PT_INTERP &&
        pread(file.get(), path.data(), path.size() - 1, static_cast<off_t>(segment.p_offset)) > 0)
      return path.data();
  }
  return "";
}

}  // namespace kiln
