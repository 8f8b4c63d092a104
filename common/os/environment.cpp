#include "common/os/environment.h"

#include "common/os/process.h"

namespace kiln {

std::string with_upper_case_name(std::string_view assignment) {
  const size_t end = std::min(assignment.find('='), assignment.size());
  return upper_case(assignment.substr(0, end)).append(assignment.substr(end));
}

Environment Environment::of_this_process() {
  auto assignments = std::make_shared<const Strings>(own_assignments());
  Environment environment(*assignments);
  environment.own_ = std::move(assignments);
  return environment;
}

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
  for (const std::string_view entry : split(find("PATH").value_or("/bin:/usr/bin"), kListSeparator)) {
    if (kIsWindows && entry.empty()) continue;
    directories.push_back(kIsWindows ? absolute_path(directory, replace_all(entry, "\"", ""))
                                     : absolute_path(directory, entry));
  }
  return directories;
}

std::string Environment::temporary_directory() const {
  return kIsWindows
             ? absolute_path(own_directory(), value_or("TMP", value_or("TEMP", value_or("USERPROFILE", "."))))
             : std::string(value_or("TMPDIR", "/tmp"));
}

}  // namespace kiln
