#pragma once

#include <cstddef>
#include <cstdint>

namespace kiln {

struct ProcessCensus {
  size_t processes = 0;
  uint64_t memory = 0;  // Without mapped files, which the kernel can drop.
};

// These two are Linux's; a job object keeps its own account.
// Of a process and its descendants. Stops once there are more than `max_processes`.
ProcessCensus census_of(int root, size_t max_processes);
// How many processes the kernel has killed for memory since it started.
uint64_t kills_for_memory();

}  // namespace kiln
