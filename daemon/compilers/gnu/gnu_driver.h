#pragma once

#include "daemon/compilers/driver/driver.h"

namespace kiln {

// gcc and clang.
const Driver& gnu_driver();

// Also for the host step of nvcc. `arguments` are without the program.
std::optional<RemoteCommands> gnu_remote_commands(const std::string& program, const Strings& arguments);

}  // namespace kiln
