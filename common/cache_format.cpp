#include "common/cache_format.h"

#include <cstdlib>
#include <stdexcept>

#include "common/files.h"

namespace kiln {

bool has_cache_format(const std::string& cache_directory) {
  const std::string path = cache_directory + "/format";
  // A power cut can leave a new file empty.
  if (stamp_of(path).value_or(Stamp{}).size == 0) return false;
  const int format = std::atoi(read_file(path, 4096).c_str());
  if (format == kCacheFormat) return true;
  if (format < kCacheFormat) throw std::runtime_error(path + " does not hold a format number of kiln");
  throw std::runtime_error(cache_directory + " has format " + std::to_string(format) +
                           ", and this kiln knows " + std::to_string(kCacheFormat) +
                           "; upgrade kiln or set KILN_DIR");
}

}  // namespace kiln
