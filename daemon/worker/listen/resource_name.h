#pragma once

#include "daemon/reapi/sha256.h"

namespace kiln {

// What a ByteStream call reads or writes.
struct Resource {
  re::Digest digest;
  bool is_zstd = false;
};

// [INSTANCE/][uploads/UUID/]blobs/HASH/SIZE[/ANYTHING], or with compressed-blobs/zstd for blobs.
// Throws RemoteError.
Resource parse_resource(const std::string& name);

}  // namespace kiln
