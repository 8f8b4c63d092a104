#pragma once

#include <atomic>
#include <mutex>

#include "daemon/reapi/cas_client.h"
#include "daemon/remote/backends/backend.h"

namespace kiln {

// Reads the token's file, if it has to.
ServerAddress server_address(const pb::FarmSettings& settings);

// A server of the Remote Execution API. Blobs are in its CAS, and results in its action cache.
class ReapiStore final : public Backend {
 public:
  explicit ReapiStore(const ServerAddress& address) : connection_(address) {}

  void get(const std::vector<ObjectId>& ids, const Receive& receive) override;
  std::vector<bool> has(const std::vector<ObjectId>& ids) override;
  void put(const std::vector<Object>& objects) override;

  void greet(std::chrono::milliseconds limit) override;
  void cancel_calls() override { connection_.cancel_all_calls(); }
  Traffic take_traffic() override;
  bool takes_results() const override { return takes_results_; }
  void doubt_blobs() override { blobs_->forget_what_is_present(); }
  std::chrono::nanoseconds silence() override { return connection_.silence(); }

  // For running actions.
  bool executes() const { return executes_; }
  Connection& connection() { return connection_; }
  CasClient& blobs() { return *blobs_; }

 private:
  std::optional<re::ActionResult> ask_for_result(const ObjectId& id);
  void send_result(const Object& result);

  Connection connection_;
  std::mutex mutex_;
  std::optional<CasClient> blobs_;
  std::atomic<bool> takes_results_ = false;
  std::atomic<bool> executes_ = false;
  std::atomic<uint64_t> inlined_bytes_ = 0;
};

}  // namespace kiln
