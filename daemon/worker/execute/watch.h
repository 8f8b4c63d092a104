#pragma once

#include "daemon/worker/execute/action_root.h"
#include "daemon/worker/execute/slots.h"
#include "daemon/worker/sandbox/workspaces.h"

namespace kiln {

// Waits for the workspace's sandbox, and returns the exit code, or nothing if the claim has to give way.
// Throws when it is cancelled or passes a limit, and if the worker's shortage may be why it failed.
std::optional<int> watch_action(const Workspaces::Workspace& workspace, const ActionRoot& root,
                                const ActionLimits& limits, Slots::Claim& claim,
                                const std::stop_token& cancellation);

}  // namespace kiln
