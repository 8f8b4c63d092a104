#include <array>

#include "common/environment.h"
#include "daemon/reapi/toolchain.h"

namespace kiln {

bool is_cuda_toolchain_file(std::string_view path) {
  return contains(std::array{"cudafe++", "cicc", "ptxas", "fatbinary"}, program_name(path)) ||
         extension_of(path) == ".bc";
}

bool is_toolchain_file(std::string_view path) {
  return contains(std::array{".exe", ".dll", ".bc"}, lower_case(extension_of(path)));
}

re::Platform own_platform() {
  const bool is_arm = Environment::of_this_process().value_or("PROCESSOR_ARCHITECTURE", "") == "ARM64";
  return platform_of(is_arm ? "arm-a64" : "x86-64", "windows");
}

}  // namespace kiln
