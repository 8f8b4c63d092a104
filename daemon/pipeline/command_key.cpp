#include "daemon/pipeline/command_key.h"

#include "common/environment.h"
#include "daemon/compilers/nvcc.h"
#include "daemon/compilers/variables.h"
#include "daemon/inputs/machine.h"
#include "daemon/model/key.h"

namespace kiln {
namespace {

// Debug information names the directory as PWD does, provided that PWD leads there.
std::string_view directory_as_named(const std::string& directory, const Environment& environment) {
  const std::string_view named = environment.value_or("PWD", directory);
  if (named == directory || !named.starts_with('/')) return directory;
  const std::optional<Stamp> first = stamp_of(std::string(named));
  const std::optional<Stamp> second = stamp_of(directory);
  return first && second && first->device == second->device && first->inode == second->inode ? named
                                                                                             : directory;
}

}  // namespace

Result<Digest> command_key(const pb::Command& command, const Invocation& invocation, FileDigests& digests) {
  const std::string source = join_path(command.directory(), invocation.source);
  const std::optional<Digest> contents = digests.of(source, stamp_of(source).value_or(Stamp{}));
  if (!contents) return Refusal{Reason::UnreadableSource, invocation.source};

  const Environment environment(command.environment());
  KeyBuilder key;
  key.add("compiler", command.compiler());
  key.add("directory", command.directory());
  key.add("PWD", directory_as_named(command.directory(), environment));
  key.add("source", contents->view());
  for (const std::string& argument : invocation.arguments) key.add("argument", argument);

  std::vector<std::string_view> assignments;
  for (const std::string_view assignment : environment.assignments()) {
    const std::string_view name = assignment.substr(0, assignment.find('='));
    if (affects_compile(name) || contains(command.extra_variables(), name)) assignments.push_back(assignment);
  }
  std::ranges::sort(assignments);
  for (const std::string_view assignment : assignments) key.add("variable", assignment);

  if (invocation.targets_this_cpu) key.add("cpu", cpu_identity());
  if (invocation.targets_this_gpu) key.add("gpu", architectures_in_plan(command.probe_output()));
  return key.finish();
}

}  // namespace kiln
