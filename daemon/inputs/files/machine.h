#pragma once

#include <string>

namespace kiln {

// Everything that -march=native can depend on.
std::string cpu_identity();

// The machine's name and kernel, as a program can ask for them.
std::string host_identity();

// Stands for the system's code page, in which cl reads sources and writes string literals. Empty if there is
// none.
const std::string& code_page_identity();

}  // namespace kiln
