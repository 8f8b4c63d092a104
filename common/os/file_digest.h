#pragma once

#include <optional>
#include <string>

#include "common/base/digest.h"
#include "common/os/files.h"

namespace kiln {

inline Digest digest_of(const FileStat& stamp) {
  static_assert(std::has_unique_object_representations_v<FileStat>);
  return digest_of({reinterpret_cast<const char*>(&stamp), sizeof stamp});
}

// Throws if the file cannot be read.
inline Digest digest_of_contents(const Handle& file) {
  Hasher hasher;
  read_chunks(file, [&](std::string_view chunk) { hasher.add(chunk); });
  return hasher.finish();
}

// Of its names and their kinds. Nothing if it cannot be listed.
inline std::optional<Digest> digest_of_listing(const std::string& directory) {
  const std::optional<std::vector<DirectoryEntry>> entries = try_to_list_directory(directory);
  if (!entries) return std::nullopt;
  Hasher hasher;
  for (const DirectoryEntry& entry : *entries)
    hasher.add_field(entry.name + (entry.is_link ? "/link" : entry.is_directory ? "/" : ""));
  return hasher.finish();
}

}  // namespace kiln
