#pragma once

#include "common/base/text.h"

namespace kiln {

// The large or licensed files that a worker is expected to have installed, going by the real name.
// The driver, the assembler and the system's libraries travel like headers.
bool is_toolchain_file(std::string_view path);
bool is_cuda_toolchain_file(std::string_view path);

// On Linux one program, its landmark, stands for a whole toolchain: a CUDA toolkit's ptxas, a gcc's cc1, or
// clang. On Windows there are none.
bool is_landmark(std::string_view path);
// The landmark for a toolchain file, or an empty path. Linux only.
std::string landmark_for(const std::string& path, const Strings& search_path);

}  // namespace kiln
