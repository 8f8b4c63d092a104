#include "client/link/command.h"

#include "client/link/choose_roots.h"
#include "client/process/output_capture.h"

namespace kiln {
namespace {

// Only the launcher can tell, since a name like /proc/self/cwd leads elsewhere for the daemon.
std::string alias_of(const std::string& directory, const Environment& environment) {
  const std::string named(environment.value_or("PWD", directory));
  if (named == directory || !named.starts_with('/')) return "";
  const std::optional<FileStat> first = stat_file(named);
  const std::optional<FileStat> second = stat_file(directory);
  return first && second && first->device == second->device && first->inode == second->inode ? named : "";
}

}  // namespace

pb::Command make_command(const CommandLine& compiler, const Environment& environment,
                         const std::string& directory, const Settings& settings, pb::ObserverKind observer) {
  pb::Command command;
  command.set_observer(observer);
  command.set_started_ns(wall_clock_ns());
  command.set_compiler(compiler.program);
  command.mutable_arguments()->Add(compiler.arguments.begin() + 1, compiler.arguments.end());
  command.set_directory(directory);
  command.set_directory_alias(alias_of(directory, environment));
  command.set_access_rights(own_access_rights());
  for (const std::string_view text : environment.assignments())
    command.add_environment(text.data(), text.size());
  command.set_terminal(describe_terminal());
  command.mutable_extra_variables()->Add(settings.extra_variables.begin(), settings.extra_variables.end());
  choose_roots(compiler, environment, settings, command);
  return command;
}

}  // namespace kiln
