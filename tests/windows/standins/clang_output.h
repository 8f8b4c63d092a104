// Runs the Linux clang-cl as if on Windows, and takes apart what it prints.
#pragma once

#include "bridge.h"

namespace standin {

inline constexpr std::string_view kIncludeNote = "Note: including file:";

// The arguments have Linux paths. `directories` are the Windows paths of the include directories among them.
Outcome run_clang_cl(const Words& arguments, Words directories);

// A line with a path in it.
struct PathLine {
  std::string before;
  std::string path;
  std::string after;
};

// `before` holds the blanks that give the depth.
std::optional<PathLine> parse_include_note(const std::string& line);
// `before` holds the line number, and `after` the flags. The path is unescaped.
std::optional<PathLine> parse_line_marker(const std::string& line);
std::optional<PathLine> parse_diagnostic(const std::string& line);

}  // namespace standin
