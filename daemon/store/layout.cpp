#include "daemon/store/layout.h"

#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "common/text.h"

namespace kiln {
namespace {

constexpr int kFormat = 1;
constexpr int kMaxStores = 256;

void write_if_absent(const std::string& path, std::string_view text) {
  if (stamp_of(path)) return;
  AtomicFile file(path);
  file.write(text);
  file.set_mode(0644);
  file.commit();
}

std::string store_directory(const std::string& cache_directory, int number) {
  return cache_directory + "/store-" + std::to_string(number);
}

Handle try_claim(const std::string& directory) {
  return is_owned_by_this_user(directory) ? try_lock(directory + "/lock") : Handle();
}

}  // namespace

void require_format(const std::string& cache_directory) {
  const std::string path = cache_directory + "/format";
  write_if_absent(path, std::to_string(kFormat) + '\n');
  const int format = std::atoi(read_file(path, 4096).c_str());
  if (format == kFormat) return;
  if (format < kFormat) throw std::runtime_error(path + " does not hold a format number of kiln");
  throw std::runtime_error(cache_directory + " has format " + std::to_string(format) +
                           ", and this kiln knows " + std::to_string(kFormat) +
                           "; upgrade kiln or set KILN_DIR");
}

StoreClaim claim_store(const std::string& cache_directory) {
  require_format(cache_directory);
  for (int number = 0; number < kMaxStores; ++number) {
    const std::string directory = store_directory(cache_directory, number);
    make_private_directory(directory);
    Handle lock = try_claim(directory);
    if (!lock) continue;
    // Tells backup programs to skip it.
    write_if_absent(directory + "/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n");
    return {directory, std::move(lock)};
  }
  throw std::runtime_error(cache_directory + " is in use by 256 other daemons");
}

void delete_idle_stores(const std::string& cache_directory) {
  require_format(cache_directory);
  for (int number = 0; number < kMaxStores; ++number) {
    const std::string directory = store_directory(cache_directory, number);
    const Handle lock = try_claim(directory);
    if (!lock) continue;
    for (const char* name : {"index", "blobs", "scratch", "journal"})
      std::filesystem::remove_all(join_path(directory, name));
  }
}

}  // namespace kiln
