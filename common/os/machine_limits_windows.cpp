#include "common/os/machine_limits.h"
#include "common/os/win32.h"

namespace kiln {

uint64_t max_open_files() { return 1 << 24; }

bool huge_pages_are_cheap() { return false; }

double available_share_of_memory() {
  MEMORYSTATUSEX memory{sizeof memory};
  GlobalMemoryStatusEx(&memory);
  return 1 - memory.dwMemoryLoad / 100.0;
}

MachineLimits machine_limits() {
  MEMORYSTATUSEX memory{sizeof memory};
  GlobalMemoryStatusEx(&memory);
  MachineLimits limits{GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), memory.ullTotalPhys};
  // A container is a job object.
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION job{};
  QueryInformationJobObject(nullptr, JobObjectExtendedLimitInformation, &job, sizeof job, nullptr);
  if ((job.BasicLimitInformation.LimitFlags & JOB_OBJECT_LIMIT_JOB_MEMORY) != 0)
    limits.memory = std::min<uint64_t>(limits.memory, job.JobMemoryLimit);
  return limits;
}

}  // namespace kiln
