#pragma once

#include <string>

#include "common/os/process.h"

namespace kiln {

// Gives the compiler's result, from the cache or by running it, and exits with its status.
[[noreturn]] void launch(CommandLine compiler, const std::string& directory);

}  // namespace kiln
