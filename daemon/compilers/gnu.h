#pragma once

#include "daemon/compilers/parse.h"

namespace kiln {

Result<Invocation> parse_gnu(const Strings& arguments, const ReadFile& read_file);

// Checks the options that nvcc passes on to gcc or clang, and notes them in `invocation`.
std::optional<Refusal> review_host_options(const Strings& options, ResponseFiles& files,
                                           Invocation& invocation);

}  // namespace kiln
