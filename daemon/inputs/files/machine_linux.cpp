#include <fmt/format.h>
#include <sys/utsname.h>

#include <array>
#include <mutex>
#include <set>

#include "common/base/text.h"
#include "common/os/files.h"
#include "daemon/inputs/files/machine.h"
#include "daemon/inputs/files/mount_epoch.h"

namespace kiln {
namespace {

std::string read_cpu_identity() {
  constexpr std::array kFields = {"vendor_id",        "cpu family",  "model",    "stepping",
                                  "cache size",       "flags",       "Features", "CPU implementer",
                                  "CPU architecture", "CPU variant", "CPU part"};
  const std::string text = read_file("/proc/cpuinfo", 64 << 20);
  std::set<std::string_view> lines;
  for (const std::string_view line : split(text, '\n')) {
    if (std::ranges::any_of(kFields, [&](const char* field) { return line.starts_with(field); }))
      lines.insert(line);
  }
  std::string joined;
  for (const std::string_view line : lines) joined.append(line).append("\n");
  return joined;
}

}  // namespace

// Reading it takes milliseconds on a large machine. A container's tools may mount another file over it.
std::string cpu_identity() {
  static std::mutex mutex;
  static MountEpoch mounts;
  static std::optional<uint64_t> epoch;
  static std::string identity;
  const std::lock_guard lock(mutex);
  mounts.catch_up();
  if (epoch != mounts.current()) identity = read_cpu_identity();
  epoch = mounts.current();
  return identity;
}

std::string host_identity() {
  utsname system{};
  uname(&system);
  return fmt::format("{} {} {} {}", system.nodename, system.release, system.version, system.machine);
}

const std::string& code_page_identity() {
  static const std::string none;
  return none;
}

}  // namespace kiln
