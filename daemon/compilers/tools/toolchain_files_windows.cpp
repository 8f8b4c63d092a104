#include <array>

#include "daemon/compilers/tools/toolchain_files.h"

namespace kiln {

bool is_cuda_toolchain_file(std::string_view path) {
  return contains(std::array{"cudafe++", "cicc", "ptxas", "fatbinary"}, program_name(path)) ||
         extension_of(path) == ".bc";
}

bool is_toolchain_file(std::string_view path) {
  return contains(std::array{".exe", ".dll", ".bc"}, lower_case(extension_of(path)));
}

bool is_landmark(std::string_view /*path*/) { return false; }

}  // namespace kiln
