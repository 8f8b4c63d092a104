#pragma once

#include <string_view>

// What is known of the programs and libraries that compiles run. Of any other, kiln assumes the worst.
namespace kiln {

struct ToolTraits {
  enum class Role {
    GnuDriver,
    GccFrontEnd,
    Clang,
    Binutils,
    Nvcc,
    CudaTool,
    Ptxas,
    GpuQuery,
    Shell,
    Utility,  // Scripts use these to work on names and text.
  };

  Role role;
  // Text that the real program holds, and a wrapper of the same name would not.
  std::string_view landmark;

  bool preprocesses() const { return role == Role::GccFrontEnd || role == Role::Clang; }
  bool is_for_scripts() const { return role == Role::Shell || role == Role::Utility; }
  // They load the time zone at every start, though their input has its macros expanded already. And they list
  // the temporary directory, to remove what they have left there.
  bool is_nvidias() const { return role == Role::Nvcc || role == Role::CudaTool || role == Role::Ptxas; }
};

// By the file name, with any target prefix or version suffix. Null for an unknown program.
const ToolTraits* find_tool(std::string_view path);

// Whether it has the file name of a library that the known tools load.
bool is_toolchain_library(std::string_view path);

}  // namespace kiln
