#pragma once

#include <string>

namespace kiln {

// Everything that -march=native can depend on.
const std::string& cpu_identity();

}  // namespace kiln
