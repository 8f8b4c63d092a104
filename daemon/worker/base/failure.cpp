#include "daemon/worker/base/failure.h"

#include <fmt/format.h>

#include <system_error>

#include "daemon/reapi/blob_stream.h"
#include "daemon/worker/base/host.h"

namespace kiln {
namespace {

grpc::StatusCode code_of(const std::exception& error) {
  if (const auto* refusal = dynamic_cast<const RemoteError*>(&error)) return refusal->code;
  if (dynamic_cast<const MissingBlobs*>(&error) != nullptr) return grpc::FAILED_PRECONDITION;
  if (dynamic_cast<const BadBlob*>(&error) != nullptr) return grpc::INVALID_ARGUMENT;
  return is_full_disk(error) ? grpc::RESOURCE_EXHAUSTED : grpc::INTERNAL;
}

// A status holds UTF-8, which a file's name need not be, and has to fit into a header.
std::string printable(std::string_view text) {
  std::string result(text.substr(0, 1000));
  for (char& letter : result) {
    if (static_cast<unsigned char>(letter) < ' ' || static_cast<unsigned char>(letter) > '~') letter = '?';
  }
  return result;
}

}  // namespace

MissingBlobs::MissingBlobs(std::vector<re::Digest> missing)
    : runtime_error(
          fmt::format("missing blobs: {}, the first being {}", missing.size(), name_of(missing[0]))),
      digests(std::move(missing)) {}

void refuse_as_invalid(const std::string& why) { throw RemoteError(grpc::INVALID_ARGUMENT, why); }

void refuse_as_too_much(const std::string& why) { throw RemoteError(grpc::RESOURCE_EXHAUSTED, why); }

void require_well_formed(const re::Digest& digest) {
  if (!is_well_formed(digest)) refuse_as_invalid("not a SHA-256 digest: " + name_of(digest));
}

bool is_full_disk(const std::exception& error) {
  const auto* failure = dynamic_cast<const std::system_error*>(&error);
  return failure != nullptr && means_full_disk(failure->code());
}

google::rpc::Status status_of(const std::exception& error) {
  google::rpc::Status status;
  status.set_code(code_of(error));
  status.set_message(printable(error.what()));
  if (const auto* missing = dynamic_cast<const MissingBlobs*>(&error)) {
    google::rpc::PreconditionFailure failure;
    for (const re::Digest& digest : missing->digests) {
      google::rpc::PreconditionFailure::Violation& violation = *failure.add_violations();
      violation.set_type("MISSING");
      violation.set_subject("blobs/" + name_of(digest));
    }
    pack_into(*status.add_details(), failure);
  }
  return status;
}

}  // namespace kiln
