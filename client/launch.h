#pragma once

#include <string>

#include "common/environment.h"
#include "common/process.h"

namespace kiln {

// Gives the compiler's result, from the cache or by running it, and exits with its status.
[[noreturn]] void launch(const CommandLine& compiler, const Environment& environment,
                         const std::string& directory);

}  // namespace kiln
