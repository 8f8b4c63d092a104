#pragma once

#include "client/job.h"

namespace kiln {

// Runs what the daemon's offer asks for, to learn what a worker needs, and fills in those parts of a
// dispatch. It may write `spare_file`. Nothing if the job has to run here.
std::optional<pb::Dispatch> survey(const Job& job, LocalRunner& local, const std::string& spare_file,
                                   const std::atomic<bool>& cancelled);

}  // namespace kiln
