#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "common/base/digest.h"
#include "common/os/files.h"

// A blob on disk is one zstd frame, in a file named by the digest of the uncompressed bytes.
namespace kiln {

// Hands all of its bytes to the sink, in order.
using Source = std::function<void(const Sink&)>;

std::string blob_path(std::string_view blob_directory, const Digest& digest);

// Returns the digest of what `source` gave.
Digest compress_blob(const Source& source, uint64_t size, const Sink& sink, int level = 1);

// Throws if the blob is missing or damaged, possibly after some bytes reached the sink.
void read_blob(std::string_view blob_directory, const Digest& digest, const Sink& sink);

}  // namespace kiln
