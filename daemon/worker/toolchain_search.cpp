#include "daemon/worker/toolchain_search.h"

#include "common/environment.h"
#include "common/program_search.h"
#include "daemon/worker/host.h"

namespace kiln {

std::optional<std::string> find_program(const std::string& name) {
  const std::string here = current_directory();
  const bool is_path = base_name(name) != name;
  return find_program_in(is_path ? Strings{here} : Environment::of_this_process().search_path(here), name);
}

}  // namespace kiln
