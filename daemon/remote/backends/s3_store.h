#pragma once

#include <atomic>
#include <mutex>
#include <unordered_set>

#include "daemon/remote/backends/backend.h"
#include "daemon/remote/backends/s3_client.h"

namespace kiln {

// Keeps what a REAPI server would: each result as ac/HASH, and each blob as zstd in cas/HASH.
class S3Store final : public Backend {
 public:
  S3Store(std::string_view url, const Environment& variables, bool allows_cleartext_token,
          std::chrono::milliseconds patience)
      : client_(url, variables, allows_cleartext_token), patience_(patience) {}

  void get(const std::vector<ObjectId>& ids, const Receive& receive) override;
  std::vector<bool> has(const std::vector<ObjectId>& ids) override;
  void put(const std::vector<Object>& objects) override;

  void greet(std::chrono::milliseconds limit) override { client_.get_small("ac/greeting", limit); }
  void cancel_calls() override { client_.cancel_calls(); }
  Traffic take_traffic() override { return {sent_.exchange(0), received_.exchange(0)}; }

 private:
  void receive_result(const ObjectId& id, const Sink& sink);
  void receive_blob(const ObjectId& id, const Sink& sink);
  void send_blob(const Object& blob);
  bool take_back_damaged(const re::Digest& digest);

  S3Client client_;
  const std::chrono::milliseconds patience_;
  std::atomic<uint64_t> sent_ = 0;
  std::atomic<uint64_t> received_ = 0;
  std::mutex mutex_;
  std::unordered_set<std::string> damaged_;
};

}  // namespace kiln
