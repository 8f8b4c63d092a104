#include <sched.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "common/base/text.h"
#include "common/os/machine_limits.h"

namespace kiln {
namespace {

// Leaves out "max" and -1, which mean no limit.
std::vector<uint64_t> numbers_in(const std::string& path) {
  std::ifstream file(path);
  std::vector<uint64_t> numbers;
  for (int64_t number = 0; file >> number && number > 0;) numbers.push_back(number);
  return numbers;
}

void apply_group(const std::string& group, MachineLimits& limits) {
  std::vector<uint64_t> cpu = numbers_in(group + "/cpu.max");
  for (const char* version_1 : {"/cpu.cfs_quota_us", "/cpu.cfs_period_us"}) {
    for (const uint64_t number : numbers_in(group + version_1)) cpu.push_back(number);
  }
  if (cpu.size() == 2) limits.cores = std::min<uint64_t>(limits.cores, (cpu[0] + cpu[1] - 1) / cpu[1]);
  for (const char* file : {"/memory.max", "/memory.high", "/memory.limit_in_bytes"}) {
    for (const uint64_t bytes : numbers_in(group + file)) limits.memory = std::min(limits.memory, bytes);
  }
}

}  // namespace

MachineLimits within_cgroups(MachineLimits limits, const std::string& membership,
                             const std::string& mount_point) {
  for (const std::string_view line : split(membership, '\n')) {
    const std::vector<std::string_view> fields = split(line, ':');  // ID:CONTROLLERS:PATH
    if (fields.size() < 3 || !(fields[1].empty() || has_text(fields[1], "cpu") || fields[1] == "memory"))
      continue;
    // In a container the group may be mounted as the root, which this reaches too.
    for (std::string_view group = fields[2]; group.starts_with('/'); group = parent_of(group)) {
      apply_group(join_path(mount_point, fields[1]).append(group), limits);
      if (group == "/") break;
    }
  }
  return limits;
}

uint64_t max_open_files() { return sysconf(_SC_OPEN_MAX); }

bool huge_pages_are_cheap() {
  constexpr uint64_t kLargestOrder = 16;  // Without a device to report to, it is -1.
  const std::vector<uint64_t> order =
      numbers_in("/sys/module/page_reporting/parameters/page_reporting_order");
  return order.empty() || order[0] > kLargestOrder;
}

double available_share_of_memory() {
  std::ifstream file("/proc/meminfo");
  double total = 1;
  double available = 0;
  for (std::string label; file >> label;) {
    if (label == "MemTotal:") file >> total;
    if (label == "MemAvailable:") file >> available;
  }
  return available / total;
}

MachineLimits machine_limits() {
  cpu_set_t allowed;
  const bool has_affinity = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  const MachineLimits hardware{
      static_cast<uint32_t>(has_affinity ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN)),
      static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))};
  std::ostringstream membership;
  membership << std::ifstream("/proc/self/cgroup").rdbuf();
  return within_cgroups(hardware, membership.str(), "/sys/fs/cgroup");
}

}  // namespace kiln
