#pragma once

#include <mutex>

#include "daemon/inputs/files/file_digests.h"
#include "daemon/inputs/files/file_kinds.h"
#include "daemon/reapi/sha256.h"

namespace kiln {

// Works out the SHA-256 of each content once. These throw if the file cannot be read, or is being changed.
class FileHashes {
 public:
  explicit FileHashes(FileDigests& digests) : digests_(digests) {}

  re::Digest of(const HashedFile& file);
  HashedFile identify(const std::string& path, bool is_scratch = false);

 private:
  FileDigests& digests_;
  Memo<re::Digest> hashes_{100'000};
  std::mutex large_file_;  // A build's first steps all want the same few programs at once.
};

}  // namespace kiln
