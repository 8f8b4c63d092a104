#pragma once

#include "common/base/path_map.h"

namespace kiln {

// The roots on whose paths a compile of this preprocessed text may depend, debug information aside. Those
// stand in its code, or it has a way to ask for the names in its line markers.
RootSet roots_used_by(std::string_view preprocessed, const PathMap& path_map);

}  // namespace kiln
