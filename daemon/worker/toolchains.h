#pragma once

#include <unordered_map>

#include "common/text.h"
#include "daemon/reapi/sha256.h"

namespace kiln {

// The installed compiler programs, which actions may name by digest without anyone uploading them.
class Toolchains {
 public:
  struct File {
    std::string path;
    re::Digest digest;
    Stamp stamp;

    bool is_unchanged() const { return stamp_of(path) == stamp; }
  };

  // Finds and hashes the compilers' files.
  explicit Toolchains(const Strings& compilers);

  // Null if there is no such file, or it has changed since it was hashed.
  const File* find(const re::Digest& digest) const;
  Strings ids() const;

 private:
  std::unordered_multimap<std::string, File> by_hash_;
};

}  // namespace kiln
