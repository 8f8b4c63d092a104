#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/base/memo.h"
#include "common/os/file_digest.h"
#include "daemon/inputs/files/mount_epoch.h"

namespace kiln {

// Hashes a file once for each stamp that it has, where stamps can be trusted, and else each time.
class FileDigests {
 public:
  // Call at the start of each request.
  void catch_up() { mounts_.catch_up(); }
  // Whatever else is remembered by stamps must be remembered by this too.
  uint64_t epoch() const { return mounts_.current(); }

  std::optional<Digest> known(const FileStat& stamp) { return digests_.find(key_of(stamp)); }
  // Nothing if the file cannot be read, or does not keep `stamp` while it is.
  std::optional<Digest> of(const std::string& path, const FileStat& stamp) { return of(path, stamp, false); }
  std::optional<Digest> of(const std::string& path) { return of(path, stat_file(path).value_or(FileStat{})); }
  // For a scratch file, which only its own step has written.
  std::optional<Digest> of_private(const std::string& path) {
    return of(path, stat_file(path).value_or(FileStat{}), true);
  }

  // What `derive` makes of files with these contents, computed once for each `purpose`.
  std::optional<Digest> derived(const std::vector<Digest>& contents, uint64_t purpose,
                                const std::function<std::optional<Digest>()>& derive);

 private:
  Digest key_of(const FileStat& stamp) const { return digest_of(digest_of(stamp).view(), epoch()); }
  std::optional<Digest> of(const std::string& path, const FileStat& stamp, bool is_private);

  MountEpoch mounts_;
  Memo<Digest> digests_{300'000};
  Memo<Digest> derived_{1'000};
};

// Hands a file's contents to `sink`. Throws unless they have this digest, so that what is learnt from them
// can be remembered by it.
void read_verified(const std::string& path, const Digest& contents, const Sink& sink);

struct ChangedFile : std::runtime_error {
  using runtime_error::runtime_error;
};

}  // namespace kiln
