#pragma once

#include <functional>
#include <vector>

#include "common/base/digest.h"
#include "proto/farm_settings.pb.h"
#include "proto/records.pb.h"

namespace kiln {

// A team's cache, for any number of threads. No fault comes through: it becomes a miss, and a notice for the
// user.
class SharedCache {
 public:
  using Fits = std::function<bool(const pb::Entry&)>;

  virtual ~SharedCache() = default;
  // Copies the key's newest entry that `fits`, with its outputs, into the local store. Waits for the network.
  virtual bool fetch(const pb::FarmSettings& farm, const Digest& key, const Fits& fits) = 0;
  // Sends an entry of the local store in the background.
  virtual void publish(const pb::FarmSettings& farm, const std::vector<Digest>& keys, const Digest& id) = 0;
};

}  // namespace kiln
