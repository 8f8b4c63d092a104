#pragma once

#include "common/text.h"

namespace kiln {

// What such a path holds depends on who looks.
inline bool is_kernel_path(std::string_view path) {
  return path == "/proc" || path.starts_with("/proc/") || path.starts_with("/sys/") ||
         (path.starts_with("/dev/") && !path.starts_with("/dev/shm/"));
}

inline bool is_time_zone(std::string_view path) {
  return path == "/etc/localtime" || has_text(path, "/zoneinfo/");
}

inline bool is_library(std::string_view path) { return has_text(base_name(path), ".so"); }

}  // namespace kiln
