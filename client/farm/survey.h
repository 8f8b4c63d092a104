#pragma once

#include "client/job.h"

namespace kiln {

// Runs the offer's probes and scan, to find the files that a worker needs. Nothing if the job must stay here.
std::optional<pb::Dispatch> survey(const Job& job, LocalRunner& local, const std::atomic<bool>& cancelled);

}  // namespace kiln
