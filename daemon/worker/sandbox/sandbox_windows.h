#pragma once

#include "daemon/worker/sandbox/sandbox.h"

namespace kiln {

// A job object bounds the command's resources and its lifetime, but not what it can read, write or reach.
std::unique_ptr<Sandbox> start_in_job(const SandboxView& view, const CheckedCommand& command,
                                      const ActionLimits& limits);

}  // namespace kiln
