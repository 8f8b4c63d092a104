#pragma once

#include "common/base/path_map.h"

namespace kiln {

// Where in a preprocessed file the code begins that is most likely to be edited next: that of the source or
// header that was changed last. 0 if there is no such place. Relative names are taken from `directory`.
uint64_t pause_point_of(std::string_view preprocessed, const PathMap& path_map, const std::string& directory);

}  // namespace kiln
