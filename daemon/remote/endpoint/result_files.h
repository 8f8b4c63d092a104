#pragma once

#include <algorithm>

#include "daemon/reapi/sha256.h"

namespace kiln {

// The most that kiln takes from a server, for a record of its own and for a compiler's output.
inline constexpr int64_t kMaxRecordBytes = 64 << 20;
inline constexpr int64_t kMaxOutputBytes = int64_t{4} << 30;

// Null if there is no such file, or it is larger.
inline const re::OutputFile* find_file(const re::ActionResult& result, std::string_view path,
                                       int64_t max_bytes) {
  const auto file = std::ranges::find(result.output_files(), path, &re::OutputFile::path);
  return file == result.output_files().end() || file->digest().size_bytes() > max_bytes ? nullptr : &*file;
}

inline bool has_contents_inline(const re::OutputFile& file) {
  return is_same(sha256_of(file.contents()), file.digest());
}

}  // namespace kiln
