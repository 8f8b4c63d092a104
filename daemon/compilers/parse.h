#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "common/environment.h"
#include "daemon/model/invocation.h"
#include "daemon/model/reason.h"

namespace kiln {

// Takes a path as the command spells it. Throws std::system_error.
using ReadFile = std::function<std::string(const std::string&)>;

// Decides by the compiler's file name whether it is nvcc, gcc, clang or clang-cl.
Result<Invocation> parse_command(std::string_view compiler, const Strings& arguments,
                                 const Environment& environment, const ReadFile& read_file);

bool is_gnu_compiler(std::string_view compiler);

}  // namespace kiln
