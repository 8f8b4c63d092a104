#pragma once

#include "daemon/worker/base/options.h"

namespace kiln {

// `kiln worker --join`. Returns the exit code after a stop signal. Throws only while it starts.
int run_bot(const WorkerOptions& options);

}  // namespace kiln
