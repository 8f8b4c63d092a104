#include "daemon/inputs/facts/surroundings.h"

#include "common/base/digest.h"
#include "common/base/path_map.h"
#include "common/os/environment.h"
#include "common/os/files.h"
#include "common/os/program_search.h"
#include "daemon/compilers/tools/variables.h"
#include "daemon/inputs/files/machine.h"

namespace kiln {
namespace {

// Values are stored as digests, since a script may name a secret.
std::optional<std::string> value_digest(const Environment& environment, std::string_view name) {
  const std::optional<std::string_view> value = environment.find(name);
  return value ? std::optional(digest_of(*value).raw()) : std::nullopt;
}

// Each file that may have that name, up to the first that can be run.
std::string candidates_for(const Strings& directories, std::string_view name) {
  std::string found;
  search_directories(directories, name, [&](const std::string& path) {
    const StatResult status = try_stat(path);
    if (status.is_absent() || (status.is_present() && !status.stamp.is_regular())) return false;
    found.append(path).push_back('\0');
    return status.stamp.is_executable();
  });
  return found;
}

}  // namespace

void record_surroundings(const pb::Report& report, std::set<std::string> variables,
                         const std::set<std::string>& programs, pb::Inputs& inputs) {
  const pb::Command& command = report.command();
  const Environment environment(command.environment());
  if (!report.text().empty()) {
    inputs.set_terminal(command.terminal());
    for (const std::string_view name : presentation_variables()) variables.emplace(name);
  }
  for (const std::string& name : variables) {
    pb::Variable& variable = *inputs.add_variables();
    variable.set_name(name);
    if (const auto digest = value_digest(environment, name)) variable.set_value_digest(*digest);
  }
  pb::PathSearch& search = *inputs.mutable_path_search();
  // In another checkout, facts about a directory under a root say nothing of this PATH.
  const std::string_view path = environment.value_or("PATH", "");
  search.set_path_digest(PathMap(command.roots()).to_portable(path) == path
                             ? value_digest(environment, "PATH").value_or("")
                             : "none");
  const Strings directories = environment.search_path(command.directory());
  for (const std::string& name : programs) {
    pb::PathSearch::Program& program = *search.add_programs();
    program.set_name(name);
    program.set_found(candidates_for(directories, name));
  }
}

Result<void> check_surroundings(const pb::Inputs& inputs, const pb::Command& command) {
  const auto changed = [](const std::string& what) { return Uncacheable{Reason::ChangedEnvironment, what}; };
  if (inputs.has_terminal() && inputs.terminal() != command.terminal()) return changed("the terminal");
  if (!inputs.processor().empty() && inputs.processor() != digest_of(cpu_identity()).view())
    return changed("the processor");
  if (!inputs.host().empty() && inputs.host() != digest_of(host_identity()).view())
    return changed("the machine's name or kernel");
  const Environment environment(command.environment());
  for (const pb::Variable& variable : inputs.variables()) {
    if (value_digest(environment, variable.name()).value_or("") != variable.value_digest()) {
      return changed(variable.name());
    }
  }
  const pb::PathSearch& search = inputs.path_search();
  if (value_digest(environment, "PATH").value_or("") == search.path_digest()) return ok();
  const Strings directories = environment.search_path(command.directory());
  for (const pb::PathSearch::Program& program : search.programs()) {
    if (candidates_for(directories, program.name()) != program.found())
      return changed(program.name() + " on PATH");
  }
  return ok();
}

}  // namespace kiln
