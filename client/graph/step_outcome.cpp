#include "client/graph/step_outcome.h"

#include "common/base/text.h"

namespace kiln {

StepOutcome outcome_of(Obtained obtained) {
  if (obtained.found.has_hit()) {
    const pb::Hit& hit = obtained.found.hit();
    StepOutcome outcome{.run = {.text = hit.outputs().text(), .duration_us = hit.outputs().compile_us()},
                        .entries = {hit.entry()}};
    for (const pb::OutputFile& file : hit.outputs().files()) outcome.outputs.push_back(file.path());
    return outcome;
  }
  if (!obtained.recorded) return {std::move(obtained.run)};
  const pb::Stored& stored = obtained.recorded->stored();
  if (stored.is_misfit())
    throw std::runtime_error("the host compiler takes options that its command does not show");
  return {std::move(obtained.run),
          {stored.entry()},
          {stored.outputs().begin(), stored.outputs().end()},
          stored.reason()};
}

pb::Command command_for(const pb::Command& whole, const pb::Step& step) {
  pb::Command command = whole;
  *command.mutable_step() = step;
  *command.mutable_arguments() = step.arguments();
  if (!step.directory().empty()) {
    command.set_directory(step.directory());
    // Only a name like /proc/self/cwd goes along to another directory.
    if (!is_within(command.directory_alias(), "/proc")) command.clear_directory_alias();
  }
  return command;
}

}  // namespace kiln
