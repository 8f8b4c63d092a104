#pragma once

#include <span>
#include <string_view>

namespace kiln {

// Whether nvcc, gcc, clang, their tools or the loader act on this variable. PATH and PWD are not
// among them: they count only by where they lead.
bool affects_compile(std::string_view name);

// Variables that change only how diagnostics look.
std::span<const std::string_view> presentation_variables();

}  // namespace kiln
