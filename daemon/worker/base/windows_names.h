#pragma once

#include <string_view>

namespace kiln {

// Whether Windows takes it for a file of just that name: not for a path, a stream, a device or another name.
bool is_plain_windows_name(std::string_view name);

}  // namespace kiln
