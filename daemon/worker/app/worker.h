#pragma once

#include "daemon/worker/base/options.h"

namespace kiln {

WorkerOptions default_worker_options();
// Returns the exit code. With `finds_toolchains`, an empty list of them means the usual ones.
int run_worker(WorkerOptions options, bool finds_toolchains);

}  // namespace kiln
