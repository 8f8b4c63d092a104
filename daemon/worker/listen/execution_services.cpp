#include "daemon/worker/blob_fetcher.h"
#include "daemon/worker/listen/results.h"
#include "daemon/worker/listen/services.h"
#include "proto/reapi/operations.grpc.pb.h"
#include "proto/reapi/remote_execution.grpc.pb.h"

namespace kiln {
namespace {

namespace longrunning = google::longrunning;
using Context = grpc::ServerContext;
using Stream = grpc::ServerWriter<longrunning::Operation>;

std::string mnemonic_of(const Context& context) {
  re::RequestMetadata metadata;
  metadata.ParseFromString(
      std::string(header_of(context, "build.bazel.remote.execution.v2.requestmetadata-bin")));
  return metadata.action_mnemonic();
}

class ExecutionService final : public re::Execution::Service {
 public:
  explicit ExecutionService(const Backend& backend) : backend_(backend), operations_(*backend.operations) {}

  grpc::Status Execute(Context* context, const re::ExecuteRequest* request, Stream* stream) override {
    return backend_.answer(*context, Right::Write, [&] {
      const re::Digest& digest = request->action_digest();
      require_well_formed(digest);
      if (!re::DigestFunction::Value_IsValid(request->digest_function()))
        refuse_as_invalid("the only digest function is SHA-256");
      const InlineWishes wishes = InlineWishes::of(*request);
      re::Action action;
      if (const auto response = answer_at_once(*request, action)) {
        send({operations_.new_name(), digest, re::ExecutionStage::COMPLETED, response}, wishes, *stream);
      } else {
        follow(operations_.start(digest, action, mnemonic_of(*context)), *context, wishes, *stream);
      }
    });
  }

  grpc::Status WaitExecution(Context* context, const re::WaitExecutionRequest* request,
                             Stream* stream) override {
    return backend_.answer(*context, Right::Write, [&] { follow(request->name(), *context, {}, *stream); });
  }

 private:
  // A hit, or word that the Action is missing. Otherwise null, with `action` read.
  std::shared_ptr<re::ExecuteResponse> answer_at_once(const re::ExecuteRequest& request, re::Action& action) {
    const re::Digest& digest = request.action_digest();
    BlobFetcher::require_message_size(digest);
    BlobFetcher fetcher(backend_.cache, nullptr);
    fetcher.fetch({digest});
    const bool is_present = fetcher.parse(digest, action);
    auto response = std::make_shared<re::ExecuteResponse>();
    if (!request.skip_cache_lookup() && !action.do_not_cache()) {
      std::optional<re::ActionResult> result = find_complete_result(backend_.cache, digest);
      const bool is_hit = result && result->exit_code() == 0;
      backend_.activity.note_lookup(is_hit);
      if (is_hit) {
        *response->mutable_result() = std::move(*result);
        response->set_cached_result(true);
        return response;
      }
    }
    if (is_present) return nullptr;
    *response->mutable_status() = status_of(MissingBlobs({digest}));
    return response;
  }

  void follow(const std::string& name, const Context& context, const InlineWishes& wishes, Stream& stream) {
    operations_.follow(name, [&](const Operations::Progress* progress) {
      return progress != nullptr ? send(*progress, wishes, stream) : !context.IsCancelled();
    });
  }

  bool send(const Operations::Progress& progress, const InlineWishes& wishes, Stream& stream) {
    longrunning::Operation operation;
    operation.set_name(progress.name);
    re::ExecuteOperationMetadata metadata;
    metadata.set_stage(progress.stage);
    *metadata.mutable_action_digest() = progress.action_digest;
    operation.mutable_metadata()->PackFrom(metadata);
    if (!progress.response) return stream.Write(operation);
    re::ExecuteResponse response = *progress.response;
    if (response.has_result())
      backend_.activity.bytes_sent += add_inline_contents(backend_.cache, wishes, *response.mutable_result());
    operation.set_done(true);
    operation.mutable_response()->PackFrom(response);
    stream.WriteLast(operation, {});
    return true;
  }

  const Backend& backend_;
  Operations& operations_;
};

class OperationsService final : public longrunning::Operations::Service {
 public:
  explicit OperationsService(const Backend& backend) : backend_(backend) {}

  grpc::Status CancelOperation(Context* context, const longrunning::CancelOperationRequest* request,
                               google::protobuf::Empty*) override {
    return backend_.answer(*context, Right::Write, [&] { backend_.operations->cancel(request->name()); });
  }

 private:
  const Backend& backend_;
};

}  // namespace

void add_execution_services(const Backend& backend, Services& services) {
  services.push_back(std::make_unique<ExecutionService>(backend));
  services.push_back(std::make_unique<OperationsService>(backend));
}

}  // namespace kiln
