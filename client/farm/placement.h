#pragma once

#include "client/job.h"

namespace kiln {

// Runs a job here or, if the daemon has offered that, on a worker, and writes its outputs either way.
// A failure is always this machine's own.
JobOutcome run_anywhere(const Job& job, LocalRunner& local, const std::atomic<bool>& cancelled);

}  // namespace kiln
