#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "common/base/digest.h"

namespace kiln {

// A digest of what the host compiler makes of cudafe++'s output and of the stub. It leaves out the device
// bodies, which stand inside `#if 0`. With `ignores_lines`, only the order of line numbers counts, unless the
// code can ask for its line. Nothing if a text is not as plain as those tools write it.
std::optional<Digest> digest_of_host_code(const std::vector<std::string_view>& texts, bool ignores_lines);

}  // namespace kiln
