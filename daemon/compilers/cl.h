#pragma once

#include "common/cl/command.h"
#include "daemon/compilers/option.h"
#include "daemon/compilers/parse.h"

namespace kiln {

Result<Invocation> parse_cl(ClDialect dialect, const Strings& arguments, const Environment& environment,
                            const ReadFile& read_file);

// Takes in what nvcc passes on to cl, and CL and _CL_.
std::optional<Refusal> review_cl_host_options(const Strings& options, const Environment& environment,
                                              ResponseFiles& files, Invocation& invocation);

// Null for an input, or an option that is not known.
const OptionRow* row_of(ClDialect dialect, const ClArgument& argument);

}  // namespace kiln
