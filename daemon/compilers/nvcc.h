#pragma once

#include "daemon/compilers/parse.h"

namespace kiln {

Result<Invocation> parse_nvcc(const Strings& arguments, const Environment& environment,
                              const ReadFile& read_file);

// The architectures that the output of `nvcc --dryrun` names, which is how -arch=native is resolved.
std::string architectures_in_plan(std::string_view plan);

}  // namespace kiln
