#include "daemon/reapi/toolchain.h"

#include <sys/utsname.h>

#include <array>

#include "common/text.h"

namespace kiln {

bool is_cuda_toolchain_file(std::string_view path) {
  const std::string_view name = base_name(path);
  return contains(std::array{"cudafe++", "cicc", "ptxas", "fatbinary"}, name) ||
         name.starts_with("libdevice.") || name.starts_with("libnvvm.");
}

bool is_toolchain_file(std::string_view path) {
  constexpr std::array kPrograms = {"cc1", "cc1plus", "clang", "clang++"};
  constexpr std::array kLibraries = {"libLLVM", "libclang-cpp."};
  const std::string_view name = base_name(path);
  const bool is_numbered_clang =
      name.starts_with("clang-") && name.find_first_not_of("0123456789.", 6) == std::string_view::npos;
  return is_cuda_toolchain_file(path) || contains(kPrograms, name) || is_numbered_clang ||
         std::ranges::any_of(kLibraries, [&](const char* start) { return name.starts_with(start); });
}

re::Platform own_platform() {
  utsname system{};
  uname(&system);
  const std::string machine = system.machine;
  return platform_of(machine == "aarch64" ? "arm-a64" : replace_all(machine, "_", "-"), "linux");
}

}  // namespace kiln
