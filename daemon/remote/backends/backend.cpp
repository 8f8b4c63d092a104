#include "daemon/remote/backends/backend.h"

#include "daemon/reapi/token.h"
#include "daemon/remote/backends/reapi_store.h"
#include "daemon/remote/backends/s3_store.h"

namespace kiln {

std::unique_ptr<Backend> open_backend(const pb::FarmSettings& settings) {
  if (settings.url().starts_with("s3://")) {
    return std::make_unique<S3Store>(settings.url(), Environment(settings.aws_variables()),
                                     settings.allow_insecure(),
                                     std::chrono::milliseconds(settings.timeout_ms()));
  }
  return std::make_unique<ReapiStore>(server_address(settings));
}

}  // namespace kiln
