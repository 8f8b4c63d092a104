#pragma once

#include <chrono>
#include <optional>

#include "common/text.h"
#include "daemon/reapi/blob_service.h"
#include "daemon/reapi/remote_error.h"

namespace kiln {

// Where a team's results are kept: a REAPI server or an S3 bucket. For any number of threads.
// Calls throw RemoteError.
class CacheServer {
 public:
  struct Traffic {
    uint64_t sent = 0;
    uint64_t received = 0;
  };

  virtual ~CacheServer() = default;

  // Sees whether it answers. The other calls need one success of this first.
  virtual void greet(std::chrono::milliseconds limit) = 0;
  virtual bool takes_results() const = 0;
  virtual BlobService& blobs() = 0;
  // The files named in `wanted` may come with their contents.
  virtual std::optional<re::ActionResult> get_result(const re::Digest& action, const Strings& wanted) = 0;
  virtual void put_result(const re::Digest& action, const re::ActionResult& result) = 0;
  // Blobs turned out lost or damaged, so the next uploads must not assume them.
  virtual void doubt_blobs() = 0;

  // How long calls have been waiting with nothing heard.
  virtual std::chrono::nanoseconds silence() = 0;
  virtual void cancel_calls() = 0;
  // Since the last call.
  virtual Traffic take_traffic() = 0;
};

}  // namespace kiln
