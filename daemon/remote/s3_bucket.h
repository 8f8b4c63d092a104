#pragma once

#include <unordered_set>

#include "daemon/remote/cache_server.h"
#include "daemon/remote/s3_client.h"

namespace kiln {

// Keeps what a REAPI server would: each ActionResult as ac/HASH, and each blob as zstd in cas/HASH.
class S3Bucket final : public CacheServer, private BlobService {
 public:
  S3Bucket(std::string_view url, const Environment& variables, bool allows_cleartext_token,
           std::chrono::milliseconds patience)
      : client_(url, variables, allows_cleartext_token), patience_(patience) {}

  void greet(std::chrono::milliseconds limit) override { client_.get_small("ac/greeting", limit); }
  bool takes_results() const override { return true; }
  BlobService& blobs() override { return *this; }
  std::optional<re::ActionResult> get_result(const re::Digest& action, const Strings& wanted) override;
  void put_result(const re::Digest& action, const re::ActionResult& result) override;
  void doubt_blobs() override {}                              // Each upload asks anew.
  std::chrono::nanoseconds silence() override { return {}; }  // Each request watches itself.
  void cancel_calls() override { client_.cancel_calls(); }
  Traffic take_traffic() override { return {sent_.exchange(0), received_.exchange(0)}; }

 private:
  void upload(const std::vector<Upload>& blobs) override;
  void download(const std::vector<re::Digest>& digests, const Receive& receive) override;
  void receive_blob(const re::Digest& digest, const Sink& sink);
  bool take_back_damaged(const re::Digest& digest);

  S3Client client_;
  const std::chrono::milliseconds patience_;
  std::atomic<uint64_t> sent_ = 0;
  std::atomic<uint64_t> received_ = 0;
  std::mutex mutex_;
  std::unordered_set<std::string> damaged_;
};

}  // namespace kiln
