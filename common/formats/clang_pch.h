#pragma once

#include <string_view>

namespace kiln {

// Whether a precompiled header of clang's that starts with these bytes was made with -fno-pch-timestamp.
bool lacks_input_times(std::string_view start);

}  // namespace kiln
