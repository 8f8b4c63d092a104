#pragma once

#include "client/execute/local_runner.h"

namespace kiln {

struct GraphOutcome {
  JobOutcome
      whole;  // As the compiler's own would be, without the trace. Its duration is the sum of the steps'.
  std::string note;       // For the log.
  std::string last_step;  // Its label. It is the one that failed, if any did.
};

// Thrown if the compiler has to run whole after all.
struct StepsFailed : std::runtime_error {
  StepsFailed(const std::string& why, GraphOutcome outcome)
      : runtime_error(why), so_far(std::move(outcome)) {}
  GraphOutcome so_far;
};

// Runs each step once those that it needs are done. `log` gets what preprocessing read, and the
// files that the compile leaves.
GraphOutcome run_graph(const pb::Plan& plan, const pb::Command& command, Session& session,
                       Observers observers, AccessLog& log);

// Says of each step whether it would hit. That takes running the preprocessors.
Strings foresee_steps(pb::Plan& plan, const pb::Command& command, Session& session, Observers observers);

}  // namespace kiln
