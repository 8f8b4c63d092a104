#include "daemon/inputs/file_digests.h"

#include <system_error>

namespace kiln {

std::optional<Digest> FileDigests::of(const std::string& path, const Stamp& stamp) {
  if (std::optional<Digest> digest = known(stamp)) return digest;
  if (!stamp.is_regular()) return std::nullopt;
  const int64_t start = wall_clock_ns();
  Hasher hasher;
  try {
    const Handle file = open_for_reading(path);
    if (!stamp_of(file).is_regular()) return std::nullopt;
    read_chunks(file, [&](std::string_view chunk) { hasher.add(chunk); });
  } catch (const std::system_error&) {
    return std::nullopt;
  }
  if (stamp_of(path) != stamp) return std::nullopt;
  const Digest digest = hasher.finish();
  // A fresh file could be edited again without getting another stamp.
  if (stamp.is_settled(start)) digests_.remember(digest_of(stamp), digest);
  return digest;
}

}  // namespace kiln
