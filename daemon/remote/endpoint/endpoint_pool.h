#pragma once

#include <unordered_map>

#include "common/base/digest.h"
#include "daemon/remote/endpoint/remote_endpoint.h"

namespace kiln {

// The servers that this daemon's launchers have named, for any number of threads.
class EndpointPool {
 public:
  static constexpr size_t kWorthKeeping = 8;

  // Never waits for the network.
  std::shared_ptr<RemoteEndpoint> find(pb::FarmSettings settings);
  // Ends every call, and lets no new one start.
  void close();
  Strings take_notices();
  std::vector<pb::FarmCounters> take_counters();

 private:
  std::mutex mutex_;
  std::unordered_map<Digest, std::shared_ptr<RemoteEndpoint>> endpoints_;
};

}  // namespace kiln
