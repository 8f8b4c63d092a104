#pragma once

#include <vector>

#include "daemon/reapi/remote_error.h"
#include "daemon/reapi/sha256.h"
#include "proto/reapi/status.pb.h"

// Inside a worker every failure is an exception, which becomes a status where it is answered.
namespace kiln {

struct MissingBlobs : std::runtime_error {
  explicit MissingBlobs(std::vector<re::Digest> missing);
  std::vector<re::Digest> digests;
};

[[noreturn]] void refuse_as_invalid(const std::string& why);
[[noreturn]] void refuse_as_too_much(const std::string& why);
void require_well_formed(const re::Digest& digest);

// Protobuf fails only past 2 GiB.
inline void pack_into(google::protobuf::Any& any, const google::protobuf::Message& message) {
  if (!any.PackFrom(message)) refuse_as_too_much("a message is too large");
}

bool is_full_disk(const std::exception& error);
google::rpc::Status status_of(const std::exception& error);

}  // namespace kiln
