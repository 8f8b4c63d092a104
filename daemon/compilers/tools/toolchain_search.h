#pragma once

#include <optional>

#include "common/base/text.h"

namespace kiln {

// nvcc, gcc, g++ and clang, or on Windows nvcc, cl and clang-cl, as far as they are installed.
Strings default_compilers();
// The real paths of the compiler's files for which is_toolchain_file() holds. Runs the compiler.
// On Windows, the files of each InstalledTool that the compiler stands for.
Strings toolchain_files_of(const std::string& compiler);

}  // namespace kiln
