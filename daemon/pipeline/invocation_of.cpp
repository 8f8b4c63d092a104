#include "daemon/pipeline/invocation_of.h"

#include "common/files.h"
#include "daemon/compilers/parse.h"

namespace kiln {

Result<Invocation> invocation_of(const pb::Command& command) {
  const pb::Step& step = command.step();
  const bool is_cl_step = kIsWindows && step.tool() == "host";
  if (command.has_step() && (step.outputs().empty() || (is_cl_step && command.arguments().empty())))
    return Refusal{Reason::MalformedCommand, "a step is incomplete"};
  if (command.has_step() && !is_cl_step) {
    return Invocation{.source = step.outputs(0),
                      .output = step.outputs(0),
                      .arguments = {step.arguments().begin(), step.arguments().end()}};
  }
  Result<Invocation> invocation =
      parse_command(is_cl_step ? command.arguments(0) : command.compiler(),
                    {command.arguments().begin() + (is_cl_step ? 1 : 0), command.arguments().end()},
                    Environment(command.environment()),
                    [&](const std::string& path) { return read_response_file(command.directory(), path); });
  if (!invocation || invocation->kind != Invocation::Kind::Cl) return invocation;
  // /sourceDependencies takes a folder too, with or without a slash.
  std::string& list = invocation->named.header_list;
  if (!list.empty() && stamp_of(absolute_path(command.directory(), list)).value_or(Stamp{}).is_directory())
    list = join_path(list, base_name(invocation->source)) + ".json";
  return invocation;
}

}  // namespace kiln
