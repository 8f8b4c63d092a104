#include <array>

#include "common/os/program_search.h"
#include "daemon/compilers/tools/toolchain_files.h"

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

bool is_landmark(std::string_view path) {
  const std::string_view name = base_name(path);
  return name == "ptxas" || name == "cc1" || name.starts_with("clang");
}

std::string landmark_for(const std::string& path, const Strings& search_path) {
  const std::string_view name = base_name(path);
  if (name.starts_with("clang")) return path;
  if (name.starts_with("cc1")) return join_path(parent_of(path), "cc1");
  return name.starts_with("lib") ? "" : search_directories(search_path, "ptxas").found.value_or("");
}

}  // namespace kiln
