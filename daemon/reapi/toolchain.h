#pragma once

#include <string>
#include <string_view>

#include "daemon/reapi/sha256.h"

// What kiln's clients and workers agree on beyond the standard.
namespace kiln {

// An action names every program by its digest, so it can run no other. This platform property only
// leads it to a worker that has them. Its value is toolchain_id() of a CUDA toolkit's ptxas, of a
// gcc's cc1, or of clang; on Windows, of the program that it runs. An action whose programs are all in the
// CAS has none.
inline constexpr std::string_view kToolchainProperty = "kiln-toolchain";
inline std::string toolchain_id(const re::Digest& program) { return program.hash().substr(0, 32); }

// A command with this variable asks to have its input root as /, and needs nothing of the worker's system.
inline constexpr std::string_view kOwnRootVariable = "KILN_INPUTS_ARE_ROOT";

// The large or licensed files that a worker is expected to have installed, going by the real name.
// The driver, the assembler and the system's libraries travel like headers.
bool is_toolchain_file(std::string_view path);
bool is_cuda_toolchain_file(std::string_view path);

// As the standard spells them, sorted by name.
inline re::Platform platform_of(const std::string& isa, const std::string& os_family) {
  re::Platform platform;
  for (const auto& [name, value] : {std::pair("ISA", isa), std::pair("OSFamily", os_family)}) {
    re::Platform::Property& property = *platform.add_properties();
    property.set_name(name);
    property.set_value(value);
  }
  return platform;
}
re::Platform own_platform();

}  // namespace kiln
