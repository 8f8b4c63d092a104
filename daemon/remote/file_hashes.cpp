#include "daemon/remote/file_hashes.h"

#include "daemon/reapi/toolchain.h"

namespace kiln {

re::Digest FileHashes::of(const std::string& path, const Stamp& stamp) {
  std::optional<std::string> hash = hashes_.find(digest_of(stamp));
  std::unique_lock turn(large_file_, std::defer_lock);
  if (!hash && is_toolchain_file(path)) {
    turn.lock();
    hash = hashes_.find(digest_of(stamp));
  }
  if (!hash) {
    const int64_t start = wall_clock_ns();
    hash = sha256_of_file(path).hash();
    if (stamp_of(path) != stamp) throw std::runtime_error(path + " is being changed");
    if (stamp.is_settled(start)) hashes_.remember(digest_of(stamp), *hash);
  }
  re::Digest digest;
  digest.set_hash(*hash);
  digest.set_size_bytes(static_cast<int64_t>(stamp.size));
  return digest;
}

}  // namespace kiln
