#pragma once

#include "daemon/worker/base/options.h"

namespace kiln {

// Serves the Remote Execution API until a stop signal, and returns the exit code.
int run_server(const WorkerOptions& options);

}  // namespace kiln
