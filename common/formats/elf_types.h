#pragma once

// The system's definitions of ELF. MSVC has none, and there ELFIO gives the same names.
#if __has_include(<elf.h>)
#include <elf.h>
#else
#include <cstdint>
#include <elfio/elf_types.hpp>
using namespace ELFIO;
#endif
