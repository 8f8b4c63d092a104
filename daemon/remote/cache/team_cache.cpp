#include "daemon/remote/cache/team_cache.h"

#include "daemon/remote/cache/shared_entries.h"

namespace kiln {

bool TeamCache::fetch(const pb::FarmSettings& farm, const Digest& key, const Fits& fits) {
  return fetch_entry(*endpoints_.find(farm), store_, key, fits);
}

void TeamCache::publish(const pb::FarmSettings& farm, const std::vector<Digest>& keys, const Digest& id) {
  const std::shared_ptr<RemoteEndpoint> endpoint = endpoints_.find(farm);
  const std::lock_guard lock(mutex_);
  if (!queues_.contains(endpoint) && queues_.size() >= EndpointPool::kWorthKeeping)
    std::erase_if(queues_, [](const auto& known) { return known.second->is_empty(); });
  std::shared_ptr<UploadQueue>& queue = queues_[endpoint];
  if (!queue) queue = std::make_shared<UploadQueue>(*endpoint, store_);
  queue->add(keys, id);
}

bool TeamCache::is_uploading() {
  return std::ranges::any_of(queues(), [](const auto& known) { return known.second->is_busy(); });
}

Strings TeamCache::finish_uploads() {
  for (const auto& [endpoint, queue] : queues()) queue->finish();
  return endpoints_.take_notices();
}

TeamCache::Queues TeamCache::queues() {
  const std::lock_guard lock(mutex_);
  return queues_;
}

}  // namespace kiln
