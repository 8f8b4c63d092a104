#pragma once

#include <mutex>

#include "daemon/inputs/memo.h"
#include "daemon/reapi/sha256.h"

namespace kiln {

// Works out a file's SHA-256 once for each stamp that it has.
class FileHashes {
 public:
  // Throws if the file cannot be read, or does not keep `stamp`.
  re::Digest of(const std::string& path, const Stamp& stamp);

 private:
  Memo<std::string> hashes_{100'000};
  std::mutex large_file_;  // A build's first steps all want the same few programs at once.
};

}  // namespace kiln
