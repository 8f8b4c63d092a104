#include "daemon/remote/reapi_server.h"

#include "proto/reapi/remote_execution.grpc.pb.h"

namespace kiln {

constexpr std::chrono::seconds kCallLimit(30);

void ReapiServer::greet(std::chrono::milliseconds limit) {
  const re::ServerCapabilities offered = ask_capabilities(connection_, limit);
  const re::CacheCapabilities& cache = offered.cache_capabilities();
  if (!contains(cache.digest_functions(), re::DigestFunction::SHA256))
    throw RemoteError(grpc::FAILED_PRECONDITION, "it keeps no blobs by SHA-256");
  takes_results_ = cache.action_cache_update_capabilities().update_enabled();
  executes_ = offered.execution_capabilities().exec_enabled();
  const std::lock_guard lock(mutex_);
  if (!blobs_) blobs_.emplace(connection_, cache);
}

std::optional<re::ActionResult> ReapiServer::get_result(const re::Digest& action, const Strings& wanted) {
  re::GetActionResultRequest request;
  request.set_instance_name(connection_.instance());
  *request.mutable_action_digest() = action;
  request.mutable_inline_output_files()->Add(wanted.begin(), wanted.end());
  re::ActionResult result;
  Connection::Call call(connection_, kCallLimit);
  const grpc::Status status =
      re::ActionCache::Stub(connection_.channel()).GetActionResult(call.context(), request, &result);
  const bool is_absent = status.error_code() == grpc::NOT_FOUND;
  call.require(is_absent ? grpc::Status::OK : status);
  for (const re::OutputFile& file : result.output_files()) inlined_bytes_ += file.contents().size();
  return is_absent ? std::nullopt : std::optional(std::move(result));
}

void ReapiServer::put_result(const re::Digest& action, const re::ActionResult& result) {
  re::UpdateActionResultRequest request;
  request.set_instance_name(connection_.instance());
  *request.mutable_action_digest() = action;
  *request.mutable_action_result() = result;
  re::ActionResult stored;
  Connection::Call call(connection_, kCallLimit);
  call.require(
      re::ActionCache::Stub(connection_.channel()).UpdateActionResult(call.context(), request, &stored));
}

CacheServer::Traffic ReapiServer::take_traffic() {
  const std::lock_guard lock(mutex_);
  if (!blobs_) return {};
  return {blobs_->take_bytes_sent(), blobs_->take_bytes_received() + inlined_bytes_.exchange(0)};
}

}  // namespace kiln
