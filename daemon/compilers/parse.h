#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "common/environment.h"
#include "common/response_files.h"
#include "daemon/model/invocation.h"
#include "daemon/model/reason.h"

namespace kiln {

// Decides by the compiler's file name whether it is nvcc, gcc, clang, cl or clang-cl.
Result<Invocation> parse_command(std::string_view compiler, const Strings& arguments,
                                 const Environment& environment, const ReadFile& read_file);

// "g++" for x86_64-linux-gnu-g++-12.
std::string_view driver_name(std::string_view compiler);

bool is_gnu_compiler(std::string_view compiler);

}  // namespace kiln
