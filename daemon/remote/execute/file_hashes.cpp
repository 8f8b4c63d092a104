#include "daemon/remote/execute/file_hashes.h"

#include "daemon/compilers/tools/toolchain_files.h"

namespace kiln {

re::Digest FileHashes::of(const HashedFile& file) {
  std::optional<re::Digest> hash = hashes_.find(file.contents);
  std::unique_lock turn(large_file_, std::defer_lock);
  if (!hash && is_toolchain_file(file.path)) {
    turn.lock();
    hash = hashes_.find(file.contents);
  }
  if (hash) return *hash;
  hash = sha256_of_source([&](const Sink& sink) { read_verified(file.path, file.contents, sink); });
  hashes_.remember(file.contents, *hash);
  return *hash;
}

HashedFile FileHashes::identify(const std::string& path, bool is_scratch) {
  const std::optional<Digest> contents = is_scratch ? digests_.of_private(path) : digests_.of(path);
  if (!contents) throw std::runtime_error(path + " cannot be read, or is being changed");
  return {path, *contents};
}

}  // namespace kiln
