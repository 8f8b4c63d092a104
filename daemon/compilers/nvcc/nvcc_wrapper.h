#pragma once

#include <optional>
#include <string>

namespace kiln {

// A wrapper can set variables or rework the object, and no plan shows that. This returns the nvcc
// that `compiler` is, or that it does nothing but run, as Debian's one-line script does.
std::optional<std::string> unwrapped_nvcc(const std::string& compiler);

}  // namespace kiln
