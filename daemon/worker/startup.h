#pragma once

#include "daemon/worker/options.h"
#include "daemon/worker/workspaces.h"

// What a worker makes sure of before it takes work. These throw, saying what to do about it.
namespace kiln {

// The worker's directory and secrets must lie outside the system's directories that actions read.
void require_hidden_from_actions(const WorkerOptions& options);

// Creates the directory or checks its format. No other worker can use it until the handle closes.
Handle claim_worker_directory(const std::string& directory);

// Tries a command in a sandbox.
Bubblewrap prove_sandbox(Workspaces& workspaces);

}  // namespace kiln
