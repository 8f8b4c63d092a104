#pragma once

#include <optional>
#include <string>

#include "common/os/environment.h"
#include "common/os/process.h"

namespace kiln {

// Finds the real program behind the first argument, never kiln itself under a compiler's name.
std::optional<CommandLine> find_compiler(Strings arguments, const Environment& environment,
                                         const std::string& directory);

// A build may pass a stand-in of `kiln run` on, as nvcc's host compiler. This puts the real one in its place.
void replace_links(CommandLine& compiler, const Environment& environment, const std::string& directory);

}  // namespace kiln
