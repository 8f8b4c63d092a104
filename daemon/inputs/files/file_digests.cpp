#include "daemon/inputs/files/file_digests.h"

#include <system_error>

#include "common/os/file_digest.h"
#include "common/os/stamp_trust.h"

namespace kiln {

std::optional<Digest> FileDigests::of(const std::string& path, const FileStat& stamp, bool is_private) {
  const Digest key = key_of(stamp);
  if (std::optional<Digest> digest = digests_.find(key)) return digest;
  if (!stamp.is_regular()) return std::nullopt;
  try {
    const Handle file = open_for_reading(path);
    if (!stat_file(file).is_regular()) return std::nullopt;
    // A fresh file could be edited again without getting another stamp.
    const bool can_remember =
        stamp.is_settled(wall_clock_ns()) && (is_private || stamp_will_show_writes(file));
    const Digest digest = digest_of_contents(file);
    if (stat_file(path) != stamp) return std::nullopt;
    if (can_remember) digests_.remember(key, digest);
    return digest;
  } catch (const std::system_error&) {
    return std::nullopt;
  }
}

std::optional<Digest> FileDigests::derived(const std::vector<Digest>& contents, uint64_t purpose,
                                           const std::function<std::optional<Digest>()>& derive) {
  std::string joined;
  for (const Digest& digest : contents) joined += digest.view();
  const Digest key = digest_of(joined, purpose);
  std::optional<Digest> digest = derived_.find(key);
  if (!digest) digest = derive();
  if (digest) derived_.remember(key, *digest);
  return digest;
}

void read_verified(const std::string& path, const Digest& contents, const Sink& sink) {
  Hasher hasher;
  try {
    read_chunks(open_for_reading(path), [&](std::string_view chunk) {
      hasher.add(chunk);
      sink(chunk);
    });
  } catch (const std::system_error&) {
    throw ChangedFile(path);
  }
  if (hasher.finish() != contents) throw ChangedFile(path);
}

}  // namespace kiln
