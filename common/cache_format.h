#pragma once

#include <string>

namespace kiln {

inline constexpr int kCacheFormat = 1;

// False for a new cache directory. Throws if it has another format than this release's. Writes nothing.
bool has_cache_format(const std::string& cache_directory);

}  // namespace kiln
