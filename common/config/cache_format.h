#pragma once

#include <string>

namespace kiln {

inline constexpr int kCacheFormat = 1;

bool is_marked_with_format(const std::string& cache_directory);

// Throws if it is marked with another format than this release's. Writes nothing.
void refuse_other_format(const std::string& cache_directory);

}  // namespace kiln
