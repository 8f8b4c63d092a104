#include "client/observe/path_views.h"
#include "common/base/paths.h"
#include "common/os/files.h"

namespace kiln {

std::string PathViews::resolved(const std::string& path, int links) {
  constexpr int kMaxLinks = 40;  // The kernel's limit.
  if (parent_of(path) == path) return path;
  if (const auto known = known_.find(path); known != known_.end()) return known->second;
  const std::string parent = resolved(std::string(parent_of(path)), links);
  const std::string_view name = base_name(path);
  std::string result = name == ".." ? std::string(parent_of(parent)) : join_path(parent, name);
  if (parent.empty() || result == "/proc" || links > kMaxLinks) {
    result.clear();
  } else if (const std::optional<std::string> target = link_target(result)) {
    result = resolved(absolute_path(parent, *target), links + 1);
  }
  return known_[path] = result;
}

}  // namespace kiln
