#pragma once

#include <cstdint>
#include <string>

namespace kiln {

struct MachineLimits {
  uint32_t cores = 0;
  uint64_t memory = 0;
};

// What this process may use, going by its affinity and its cgroups.
MachineLimits machine_limits();

uint64_t max_open_files();

// False in a virtual machine that hands its free memory back to its host. It does so in huge pages, so each
// of those has to be fetched again.
bool huge_pages_are_cheap();

// The share of the machine's memory that programs can still take without swapping, from 0 to 1.
double available_share_of_memory();

// Lowers `limits` to those of a process's cgroups. `membership` is the text of its /proc/PID/cgroup.
MachineLimits within_cgroups(MachineLimits limits, const std::string& membership,
                             const std::string& mount_point);

}  // namespace kiln
