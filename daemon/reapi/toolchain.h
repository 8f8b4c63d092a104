#pragma once

#include <string>
#include <string_view>

#include "daemon/reapi/sha256.h"

// What kiln's clients and workers agree on beyond the standard.
namespace kiln {

// An action names every program by its digest, so it can run no other. This platform property only
// leads it to a worker that has them. Its value is toolchain_id() of the toolchain's landmark, which
// compilers/tools/toolchain_files.h defines, or on Windows of the program that the action runs. An action
// whose programs are all in the CAS has none.
inline constexpr std::string_view kToolchainProperty = "kiln-toolchain";
inline std::string toolchain_id(const re::Digest& program) { return program.hash().substr(0, 32); }

// A command with this variable asks to have its input root as /, and needs nothing of the worker's system.
inline constexpr std::string_view kOwnRootVariable = "KILN_INPUTS_ARE_ROOT";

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
