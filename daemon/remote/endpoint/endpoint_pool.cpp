#include "daemon/remote/endpoint/endpoint_pool.h"

#include "common/base/memo.h"
#include "common/os/file_digest.h"
#include "daemon/reapi/token.h"

namespace kiln {
namespace {

// Renewed credentials make a new connection.
Digest identity_of(const pb::FarmSettings& settings) {
  Hasher hasher;
  hasher.add_field(settings.SerializeAsString());
  for (const std::string& path : {settings.ca_file(), settings.certificate_file(), settings.key_file()})
    hasher.add(digest_of(stat_file(path).value_or(FileStat{})).view());
  return hasher.finish();
}

}  // namespace

std::shared_ptr<RemoteEndpoint> EndpointPool::find(pb::FarmSettings settings) {
  std::string token_problem;
  try {
    settings.set_token(token_from(settings.token(), settings.token_file()));
  } catch (const std::exception& error) {
    token_problem = error.what();
  }
  settings.clear_token_file();
  const Digest identity = identity_of(settings);

  const std::lock_guard lock(mutex_);
  if (!endpoints_.contains(identity) && endpoints_.size() >= kWorthKeeping)
    std::erase_if(endpoints_, [](const auto& known) { return known.second.use_count() == 1; });
  std::shared_ptr<RemoteEndpoint>& endpoint = endpoints_[identity];
  if (!endpoint) endpoint = std::make_shared<RemoteEndpoint>(std::move(settings));
  if (!token_problem.empty()) endpoint->tell("token", "going on without a token: " + token_problem);
  return endpoint;
}

void EndpointPool::close() {
  const std::lock_guard lock(mutex_);
  for (const auto& [identity, endpoint] : endpoints_) endpoint->close();
}

Strings EndpointPool::take_notices() {
  const std::lock_guard lock(mutex_);
  Strings notices;
  for (const auto& [identity, endpoint] : endpoints_) {
    for (std::string& notice : endpoint->take_notices()) notices.push_back(std::move(notice));
  }
  return notices;
}

std::vector<pb::FarmCounters> EndpointPool::take_counters() {
  const std::lock_guard lock(mutex_);
  std::vector<pb::FarmCounters> counters;
  counters.reserve(endpoints_.size());
  for (const auto& [identity, endpoint] : endpoints_) counters.push_back(endpoint->take_counters());
  return counters;
}

}  // namespace kiln
