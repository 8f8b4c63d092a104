#pragma once

#include "daemon/worker/base/options.h"
#include "daemon/worker/sandbox/workspaces.h"

// What a worker makes sure of before it takes work. These throw, saying what to do about it.
namespace kiln {

// On Linux, refuses root, and a directory or secrets among the system's directories that actions read.
// Windows can hide nothing from actions, so there it warns. Sets what actions inherit from this process.
void prepare_for_actions(const WorkerOptions& options);

// Creates the directory or checks its format. No other worker can use it until the handle closes.
Handle claim_worker_directory(const std::string& directory);

// On Linux, tries a command in a sandbox first. Every Windows has job objects.
SandboxStarter prove_sandbox(Workspaces& workspaces);

}  // namespace kiln
