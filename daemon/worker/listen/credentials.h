#pragma once

#include <memory>

#include "daemon/worker/base/options.h"

namespace grpc {
class ServerCredentials;
}

namespace kiln {

// Throws if the files are unusable, or if strangers could run commands here without that being asked for.
std::shared_ptr<grpc::ServerCredentials> server_credentials(const WorkerOptions& options, bool is_loopback);

}  // namespace kiln
