#include "common/config/cache_format.h"

#include <cstdlib>
#include <stdexcept>

#include "common/os/files.h"

namespace kiln {

bool is_marked_with_format(const std::string& cache_directory) {
  // A power cut can leave a new file empty.
  return stat_file(cache_directory + "/format").value_or(FileStat{}).size != 0;
}

void refuse_other_format(const std::string& cache_directory) {
  if (!is_marked_with_format(cache_directory)) return;
  const std::string path = cache_directory + "/format";
  const int format = std::atoi(read_file(path, 4096).c_str());
  if (format == kCacheFormat) return;
  if (format < kCacheFormat) throw std::runtime_error(path + " does not hold a format number of kiln");
  throw std::runtime_error(cache_directory + " has format " + std::to_string(format) +
                           ", and this kiln knows " + std::to_string(kCacheFormat) +
                           "; upgrade kiln or set KILN_DIR");
}

}  // namespace kiln
