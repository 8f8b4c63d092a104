#pragma once

#include <string_view>

#include "common/os/environment.h"
#include "proto/trace.pb.h"

namespace kiln {

// What such a path holds depends on who looks.
inline bool is_kernel_path(std::string_view path) {
  return is_within(path, "/proc") || is_within(path, "/sys") ||
         (is_within(path, "/dev") && !is_within(path, "/dev/shm"));
}

enum class KernelAccess {
  Housekeeping,  // C libraries, shells and compilers do this for ends of their own.
  Processor,
  Other,
};
// For an access to such a path.
KernelAccess classify_kernel_access(const pb::Access& access);

// Whether the C library may open this path to learn the time zone that `environment` names.
bool may_be_time_zone(std::string_view path, const Environment& environment);
// The same, where it is certain.
bool is_time_zone(std::string_view path, const Environment& environment);

// ldconfig takes only such names into the loader's cache.
inline bool has_library_name(std::string_view path) {
  const std::string_view name = base_name(path);
  return (name.starts_with("lib") || name.starts_with("ld")) &&
         (name.ends_with(".so") || has_text(name, ".so."));
}

}  // namespace kiln
