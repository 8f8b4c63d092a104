#pragma once

#include <string>

#include "client/session.h"

namespace kiln {

struct GraphOutcome {
  std::string note;      // For the log.
  std::string obstacle;  // If set, why nvcc has to run whole after all.
  TracedRun run;         // As nvcc's would be. Its duration is the sum of the steps'.
  std::string failed_step;
  Strings entries;
  uint32_t unstored_reason = 0;
  std::vector<pb::Span> spans;
};

// Runs each step once those that it needs are done. `log` gets what preprocessing read, and the
// files that the compile leaves.
GraphOutcome run_graph(const pb::Plan& plan, const pb::Command& command, Session& session, AccessLog& log);

// Says of each step whether it would hit. That takes running the preprocessors.
Strings foresee_steps(pb::Plan& plan, const pb::Command& command, Session& session);

}  // namespace kiln
