#include "common/os/program_search.h"

#include "common/os/environment.h"
#include "common/os/files.h"
#include "common/os/process.h"

namespace kiln {

bool is_runnable(const std::string& path) {
  const std::optional<FileStat> stamp = stat_file(path);
  return stamp && stamp->is_regular() && stamp->is_executable();
}

ProgramSearch search_directories(const Strings& directories, std::string_view name,
                                 const std::function<bool(const std::string&)>& accepts) {
  ProgramSearch search;
  const std::string file = as_program_file(name);
  for (const std::string& directory : directories) {
    std::string path = join_path(directory, file);
    if (accepts(path)) {
      search.found = std::move(path);
      break;
    }
    search.passed.push_back(std::move(path));
  }
  return search;
}

std::optional<std::string> find_program(const std::string& name) {
  const std::string here = own_directory();
  const bool is_path = base_name(name) != name;
  return search_directories(is_path ? Strings{here} : Environment::of_this_process().search_path(here), name)
      .found;
}

}  // namespace kiln
