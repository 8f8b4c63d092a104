#pragma once

#include <functional>
#include <vector>

#include "daemon/reapi/sha256.h"

namespace kiln {

struct Upload {
  re::Digest digest;
  Source source;  // May be called more than once.
};

// Called once for each download, with its index. The source throws if the bytes turn out wrong, so
// nothing may rely on them until it has returned. Several calls may run at once.
using Receive = std::function<void(size_t index, const Source& source)>;

// Blobs on a server, by SHA-256. Calls throw RemoteError, with NOT_FOUND for a blob that is not there.
class BlobService {
 public:
  virtual ~BlobService() = default;

  // Sends those that the server lacks.
  virtual void upload(const std::vector<Upload>& blobs) = 0;
  virtual void download(const std::vector<re::Digest>& digests, const Receive& receive) = 0;

  std::vector<std::string> read(const std::vector<re::Digest>& digests) {
    std::vector<std::string> blobs(digests.size());
    download(digests, [&](size_t index, const Source& source) {
      source([&](std::string_view chunk) { blobs[index] += chunk; });
    });
    return blobs;
  }
};

inline Upload upload_of(std::string bytes) {
  re::Digest digest = sha256_of(bytes);
  return {std::move(digest), [bytes = std::move(bytes)](const Sink& sink) { sink(bytes); }};
}

}  // namespace kiln
