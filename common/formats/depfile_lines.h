#pragma once

#include <string>
#include <string_view>

// gcc and clang break a depfile's first rule into lines by the lengths of its names. `rest` is a depfile's
// text after the target, from the colon on.
namespace kiln {

enum class DepfileStyle { Gcc, Clang };

std::string join_depfile_lines(std::string_view rest, DepfileStyle style);
// Returns the whole depfile.
std::string break_depfile_lines(std::string_view target, std::string_view rest, DepfileStyle style);

}  // namespace kiln
