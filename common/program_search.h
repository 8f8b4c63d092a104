#pragma once

#include <optional>

#include "common/files.h"
#include "common/text.h"

namespace kiln {

inline std::string as_program_file(std::string_view name) {
  return std::string(name).append(lower_case(name).ends_with(kProgramSuffix) ? "" : kProgramSuffix);
}

// The first file of that name that can be run.
inline std::optional<std::string> find_program_in(const Strings& directories, std::string_view name) {
  for (const std::string& directory : directories) {
    std::string path = join_path(directory, as_program_file(name));
    const std::optional<Stamp> stamp = stamp_of(path);
    if (stamp && stamp->is_regular() && stamp->is_executable()) return path;
  }
  return std::nullopt;
}

}  // namespace kiln
