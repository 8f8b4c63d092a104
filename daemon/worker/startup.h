#pragma once

#include "daemon/worker/options.h"
#include "daemon/worker/workspaces.h"

// What a worker makes sure of before it takes work. Both calls throw, saying what to do about it.
namespace kiln {

// Creates the directory or checks its format. No other worker can use it until the handle closes.
Handle claim_worker_directory(const std::string& directory);

// Tries a command in a sandbox, and checks that actions could not read the worker's files.
Bubblewrap prove_sandbox(const WorkerOptions& options, Workspaces& workspaces);

}  // namespace kiln
