#pragma once

#include <map>

#include "daemon/reapi/blob_service.h"
#include "daemon/worker/cas/disk_cache.h"

namespace kiln {

// Brings one action's blobs into the cache, and keeps them there for as long as it lives.
class BlobFetcher {
 public:
  // `remote` may be null, and so may the count of the bytes that come from it.
  BlobFetcher(DiskCache& cache, BlobService* remote, std::atomic<uint64_t>* downloaded = nullptr)
      : cache_(cache), remote_(remote), downloaded_(downloaded) {}

  // Notes those that are nowhere to be had, and goes on, so that a client learns of all at once.
  void fetch(const std::vector<re::Digest>& digests);
  // Throws MissingBlobs if any were noted.
  void require_all() const;
  // False if the blob is missing. Throws if it is no such message.
  bool parse(const re::Digest& digest, google::protobuf::Message& message);
  // Throws unless the blob could be a message. To be called before it is fetched.
  static void require_message_size(const re::Digest& digest);

 private:
  std::vector<re::Digest> pin_present(const std::vector<re::Digest>& digests);
  void download(const std::vector<re::Digest>& digests);

  DiskCache& cache_;
  BlobService* remote_;
  std::atomic<uint64_t>* downloaded_;
  std::vector<DiskCache::Pin> pins_;
  std::map<std::string, re::Digest> missing_;
};

}  // namespace kiln
