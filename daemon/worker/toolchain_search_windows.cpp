#include "common/environment.h"
#include "common/program_search.h"
#include "daemon/reapi/installed_tool.h"
#include "daemon/worker/host.h"
#include "daemon/worker/toolchain_search.h"

namespace kiln {

Strings default_compilers() {
  const Strings directories = Environment::of_this_process().search_path(current_directory());
  Strings compilers;
  for (const char* name : {"nvcc", "cl", "clang-cl"}) {
    // A copy of kiln under that name may come first.
    for (const std::string& directory : directories) {
      const std::optional<std::string> path = find_program_in({directory}, name);
      if (!path || toolchain_files_of(*path).empty()) continue;
      compilers.push_back(*path);
      break;
    }
  }
  return compilers;
}

Strings toolchain_files_of(const std::string& compiler) {
  const Strings names = program_name(compiler) == "nvcc"
                            ? Strings{"cudafe++.exe", "ptxas.exe", "fatbinary.exe", "../nvvm/bin/cicc.exe"}
                            : Strings{std::string(base_name(compiler))};
  Strings files;
  for (const std::string& name : names) {
    const std::string program = absolute_path(parent_of(compiler), name);
    const std::optional<InstalledTool> tool = stamp_of(program) ? installed_tool(program) : std::nullopt;
    if (!tool) continue;
    for (const std::string& file : tool->files) files.push_back(join_path(tool->directory, file));
  }
  return files;
}

}  // namespace kiln
