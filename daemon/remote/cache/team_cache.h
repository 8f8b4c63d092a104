#pragma once

#include <map>

#include "daemon/pipeline/shared_cache.h"
#include "daemon/remote/cache/upload_queue.h"
#include "daemon/remote/endpoint/endpoint_pool.h"

namespace kiln {

// The shared cache on whichever servers the launchers name.
class TeamCache final : public SharedCache {
 public:
  TeamCache(EndpointPool& endpoints, Store& store) : endpoints_(endpoints), store_(store) {}
  ~TeamCache() override { endpoints_.close(); }

  bool fetch(const pb::FarmSettings& farm, const Digest& key, const Fits& fits) override;
  void publish(const pb::FarmSettings& farm, const std::vector<Digest>& keys, const Digest& id) override;

  bool is_uploading();
  // Returns what the user should hear.
  Strings finish_uploads();

 private:
  using Queues = std::map<std::shared_ptr<RemoteEndpoint>, std::shared_ptr<UploadQueue>>;
  Queues queues();

  EndpointPool& endpoints_;
  Store& store_;
  std::mutex mutex_;
  Queues queues_;
};

}  // namespace kiln
