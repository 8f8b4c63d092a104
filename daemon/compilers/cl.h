#pragma once

#include "daemon/compilers/parse.h"

namespace kiln {

// A command in cl's syntax, as clang-cl reads it.
Result<Invocation> parse_cl(const Strings& arguments, const Environment& environment,
                            const ReadFile& read_file);

}  // namespace kiln
