#pragma once

#include "daemon/reapi/cas_client.h"
#include "daemon/remote/cache_server.h"

namespace kiln {

class ReapiServer final : public CacheServer {
 public:
  explicit ReapiServer(const ServerAddress& address) : connection_(address) {}

  void greet(std::chrono::milliseconds limit) override;
  bool takes_results() const override { return takes_results_; }
  CasClient& blobs() override { return *blobs_; }
  std::optional<re::ActionResult> get_result(const re::Digest& action, const Strings& wanted) override;
  void put_result(const re::Digest& action, const re::ActionResult& result) override;
  void doubt_blobs() override { blobs_->forget_what_is_present(); }
  std::chrono::nanoseconds silence() override { return connection_.silence(); }
  void cancel_calls() override { connection_.cancel_all_calls(); }
  Traffic take_traffic() override;

  bool executes() const { return executes_; }
  Connection& connection() { return connection_; }

 private:
  Connection connection_;
  std::mutex mutex_;
  std::optional<CasClient> blobs_;
  std::atomic<bool> takes_results_ = false;
  std::atomic<bool> executes_ = false;
  std::atomic<uint64_t> inlined_bytes_ = 0;
};

}  // namespace kiln
