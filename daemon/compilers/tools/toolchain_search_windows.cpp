#include "common/os/environment.h"
#include "common/os/files.h"
#include "common/os/process.h"
#include "common/os/program_search.h"
#include "daemon/compilers/tools/installed_tool.h"
#include "daemon/compilers/tools/toolchain_search.h"

namespace kiln {

Strings default_compilers() {
  const Strings directories = Environment::of_this_process().search_path(own_directory());
  Strings compilers;
  for (const char* name : {"nvcc", "cl", "clang-cl"}) {
    // A copy of kiln under that name may come first.
    const auto is_real = [](const std::string& path) {
      return is_runnable(path) && !toolchain_files_of(path).empty();
    };
    if (const std::optional<std::string> path = search_directories(directories, name, is_real).found)
      compilers.push_back(*path);
  }
  return compilers;
}

Strings toolchain_files_of(const std::string& compiler) {
  Strings files;
  for (const std::string& program : program_name(compiler) == "nvcc"
                                        ? cuda_tools_of(compiler)
                                        : Strings{absolute_path(own_directory(), compiler)}) {
    const std::optional<InstalledTool> tool = stat_file(program) ? installed_tool(program) : std::nullopt;
    if (!tool) continue;
    for (const std::string& file : tool->files) files.push_back(join_path(tool->directory, file));
  }
  return files;
}

}  // namespace kiln
