#pragma once

#include <cstdint>
#include <string>

namespace kiln {

// Runs the daemon of a cache directory until it is stopped, replaced, or idle for that long
// (0: never). Reports its start to the launcher, and returns the exit status.
int serve(const std::string& cache_directory, uint64_t idle_timeout_s, uint16_t http_port);

}  // namespace kiln
