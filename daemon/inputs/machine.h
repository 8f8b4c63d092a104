#pragma once

#include <string>

namespace kiln {

// Everything that -march=native can depend on.
std::string cpu_identity();

// The machine's name and kernel, as a program can ask for them.
std::string host_identity();

}  // namespace kiln
