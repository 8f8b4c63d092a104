#pragma once

#include "common/cl/debug_options.h"
#include "common/process.h"

namespace kiln {

// Keeps a command of cl, or of nvcc on Windows, away from a shared PDB, whoever runs it in the end.
// Changes this process's variables, and leaves a command that it cannot read to the compiler.
void normalise(CommandLine& compiler, const std::string& directory, DebugFormat format);

}  // namespace kiln
