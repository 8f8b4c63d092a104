#pragma once

#include "common/cl/command.h"
#include "common/os/environment.h"
#include "common/os/response_files.h"
#include "daemon/compilers/driver/option.h"
#include "daemon/model/invocation.h"
#include "daemon/model/reason.h"

namespace kiln {

Result<Invocation> parse_cl(ClDialect dialect, const Strings& arguments, const Environment& environment,
                            const ReadFile& read_file);

// Takes in what nvcc passes on to cl, and CL and _CL_.
Result<void> review_cl_host_options(const Strings& options, const Environment& environment,
                                    ResponseFiles& files, Invocation& invocation);

// Null for an input, or an option that is not known.
const OptionRow* row_of(ClDialect dialect, const ClArgument& argument);

}  // namespace kiln
