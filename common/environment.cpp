#include "common/environment.h"

#include "common/process.h"

namespace kiln {

Environment Environment::of_this_process() { return Environment(own_assignments()); }

std::optional<std::string_view> Environment::find(std::string_view name) const {
  for (const std::string_view assignment : assignments_) {
    if (assignment.size() > name.size() && assignment[name.size()] == '=' && assignment.starts_with(name)) {
      return assignment.substr(name.size() + 1);
    }
  }
  return std::nullopt;
}

std::string_view Environment::value_or(std::string_view name, std::string_view fallback) const {
  const std::string_view value = find(name).value_or("");
  return value.empty() ? fallback : value;
}

Strings Environment::search_path(std::string_view directory) const {
  Strings directories;
  for (const std::string_view entry : split(find("PATH").value_or("/bin:/usr/bin"), ':')) {
    directories.push_back(absolute_path(directory, entry));
  }
  return directories;
}

}  // namespace kiln
