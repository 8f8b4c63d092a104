#pragma once

#include <optional>
#include <string>

#include "daemon/inputs/memo.h"

namespace kiln {

// Hashes a file once for each stamp that it has.
class FileDigests {
 public:
  std::optional<Digest> known(const Stamp& stamp) { return digests_.find(digest_of(stamp)); }
  // Nothing if the file cannot be read, or does not keep `stamp` while it is.
  std::optional<Digest> of(const std::string& path, const Stamp& stamp);

 private:
  Memo<Digest> digests_{300'000};
};

}  // namespace kiln
