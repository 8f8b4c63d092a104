#include "daemon/inputs/review/path_kinds.h"

#include <array>

namespace kiln {
namespace {

constexpr std::string_view kSystemZone = "/etc/localtime";

// As glibc reads TZ. Empty where it is not set.
std::string_view zone_name(const Environment& environment) {
  const std::optional<std::string_view> zone = environment.find("TZ");
  if (!zone) return "";
  return zone->empty() ? "Universal" : zone->substr(zone->starts_with(':') ? 1 : 0);
}

bool is_housekeeping(std::string_view path) {
  // A random device gives no result that a second run would repeat, so any stored one is as good.
  constexpr std::array kFiles = {"/dev",
                                 "/dev/null",
                                 "/dev/zero",
                                 "/dev/tty",
                                 "/dev/random",
                                 "/dev/urandom",
                                 "/proc",
                                 "/proc/meminfo",
                                 "/proc/stat",
                                 "/proc/mounts",
                                 "/proc/filesystems",
                                 "/proc/sys/kernel/ngroups_max",
                                 "/proc/sys/kernel/osrelease",
                                 "/proc/sys/kernel/random/uuid",
                                 "/proc/sys/crypto/fips_enabled",
                                 "/sys/devices/system/cpu",
                                 "/sys/devices/system/cpu/online",
                                 "/sys/devices/system/cpu/possible"};
  constexpr std::array kFolders = {"/proc/sys/vm", "/sys/kernel/mm", "/sys/fs/selinux", "/sys/fs/cgroup",
                                   "/dev/pts"};
  return contains(kFiles, path) ||
         std::ranges::any_of(kFolders, [&](const char* top) { return is_within(path, top); });
}

// "fd/3" for /proc/self/fd/3 or /dev/fd/3. Nothing if the path is not about a process.
std::optional<std::string_view> part_of_process(std::string_view path) {
  constexpr std::string_view kProc = "/proc/";
  if (is_within(path, "/dev/fd")) return path.substr(path.find("fd"));
  if (!path.starts_with(kProc)) return std::nullopt;
  const std::string_view name = split(path.substr(kProc.size()), '/')[0];
  if (name != "self" && name.find_first_not_of("0123456789") != std::string_view::npos) return std::nullopt;
  return path.substr(std::min(path.size(), kProc.size() + name.size() + 1));
}

}  // namespace

KernelAccess classify_kernel_access(const pb::Access& access) {
  constexpr std::array kOfProcess = {"",       "exe",  "fd",     "maps",   "smaps",     "stat",    "statm",
                                     "status", "auxv", "cgroup", "mounts", "mountinfo", "cmdline", "limits"};
  const std::string& path = access.path();
  // What is written to these two is the compile's text.
  if (is_housekeeping(path) || ((path == "/dev/stdout" || path == "/dev/stderr") && !access.read()))
    return KernelAccess::Housekeeping;
  if (path == "/proc/cpuinfo" || is_within(path, "/sys/devices/system/cpu")) return KernelAccess::Processor;
  const std::optional<std::string_view> part = part_of_process(path);
  if (!part) return KernelAccess::Other;
  // These links lead to the caller's files by ways that the daemon cannot follow, so only a look is harmless.
  const bool is_link = part == "cwd" || parent_of(*part) == "fd";
  const bool is_used = access.read() || access.listed() || access.written() || access.appended();
  return contains(kOfProcess, *part) || (is_link && !is_used) ? KernelAccess::Housekeeping
                                                              : KernelAccess::Other;
}

bool may_be_time_zone(std::string_view path, const Environment& environment) {
  const std::string_view name = zone_name(environment);
  return is_time_zone(path, environment) ||
         (!name.empty() && (path.ends_with(absolute_path("/", name)) || path.ends_with("/posixrules")));
}

bool is_time_zone(std::string_view path, const Environment& environment) {
  const std::string_view name = zone_name(environment);
  const std::string directory = absolute_path("/", environment.value_or("TZDIR", "/usr/share/zoneinfo"));
  return path == kSystemZone ||
         (!name.empty() && (path == absolute_path(directory, name) || path == directory + "/posixrules"));
}

}  // namespace kiln
