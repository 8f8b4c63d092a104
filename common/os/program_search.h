#pragma once

#include <functional>
#include <optional>

#include "common/base/text.h"

namespace kiln {

inline std::string as_program_file(std::string_view name) {
  return std::string(name).append(lower_case(name).ends_with(kProgramSuffix) ? "" : kProgramSuffix);
}

bool is_runnable(const std::string& path);

struct ProgramSearch {
  std::optional<std::string> found;
  Strings passed;  // The paths that were tried in vain. A program that appears at one would hide `found`.
};

// Tries `name` in each directory in turn, as a shell does with PATH.
ProgramSearch search_directories(const Strings& directories, std::string_view name,
                                 const std::function<bool(const std::string&)>& accepts = is_runnable);

// Searches this process's PATH, unless `name` has a slash.
std::optional<std::string> find_program(const std::string& name);

}  // namespace kiln
