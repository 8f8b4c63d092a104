#pragma once

#include <grpcpp/support/status_code_enum.h>

#include <stdexcept>
#include <string>

namespace kiln {

// A server's refusal, or its silence. The text holds no secret.
struct RemoteError : std::runtime_error {
  RemoteError(grpc::StatusCode status, const std::string& text) : runtime_error(text), code(status) {}
  grpc::StatusCode code;
};

// UNKNOWN for any other exception.
inline grpc::StatusCode remote_code_of(const std::exception& error) {
  const auto* remote = dynamic_cast<const RemoteError*>(&error);
  return remote == nullptr ? grpc::UNKNOWN : remote->code;
}

// On Windows, gRPC gives a socket's errors no code.
inline bool may_be_lost_connection(grpc::StatusCode code) {
  return code == grpc::UNAVAILABLE || code == grpc::UNKNOWN;
}

}  // namespace kiln
