#include "daemon/inputs/surroundings.h"

#include "common/digest.h"
#include "common/environment.h"
#include "common/files.h"
#include "common/roots.h"
#include "daemon/compilers/variables.h"
#include "daemon/inputs/machine.h"

namespace kiln {
namespace {

// Values are stored as digests, since a script may name a secret.
std::optional<std::string> value_digest(const Environment& environment, std::string_view name) {
  const std::optional<std::string_view> value = environment.find(name);
  return value ? std::optional(digest_of(*value).raw()) : std::nullopt;
}

// Each file that may have that name, up to the first that can be run.
std::string find_program(const Strings& directories, std::string_view name) {
  std::string found;
  for (const std::string& directory : directories) {
    const std::string path = join_path(directory, name);
    const Sight sight = look_at(path);
    if (sight.is_absent() || (sight.is_present() && !sight.stamp.is_regular())) continue;
    found.append(path).push_back('\0');
    if (sight.stamp.is_executable()) break;
  }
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
  search.set_path_digest(
      Roots(command.roots()).hide(path) == path ? value_digest(environment, "PATH").value_or("") : "none");
  const Strings directories = environment.search_path(command.directory());
  for (const std::string& name : programs) {
    pb::PathSearch::Program& program = *search.add_programs();
    program.set_name(name);
    program.set_found(find_program(directories, name));
  }
}

std::optional<Refusal> check_surroundings(const pb::Inputs& inputs, const pb::Command& command) {
  const auto changed = [](const std::string& what) { return Refusal{Reason::ChangedEnvironment, what}; };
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
  if (value_digest(environment, "PATH").value_or("") == search.path_digest()) return std::nullopt;
  const Strings directories = environment.search_path(command.directory());
  for (const pb::PathSearch::Program& program : search.programs()) {
    if (find_program(directories, program.name()) != program.found())
      return changed(program.name() + " on PATH");
  }
  return std::nullopt;
}

}  // namespace kiln
