#include "common/cl/command.h"
#include "daemon/remote/backends/reapi_store.h"
#include "daemon/remote/endpoint/result_files.h"
#include "daemon/remote/execute/tool_action.h"

namespace kiln {
namespace {

std::string printed(BlobService& blobs, const std::string& raw, const re::Digest& digest) {
  constexpr int64_t kMaxText = 16 << 20;
  if (digest.size_bytes() > kMaxText) throw MustRunLocally("it prints over 16 MiB");
  return !raw.empty() || digest.size_bytes() == 0 ? raw : blobs.read({digest})[0];
}

size_t after_line(std::string_view text, size_t start) {
  return start == std::string_view::npos ? 0 : std::min(text.find('\n', start), text.size() - 1) + 1;
}

// Preprocessing prints on standard error what one run prints on standard output: /showIncludes and its
// own warnings. cl puts them after the source's name, which both halves echo.
void add_scan_text(const RemoteRun& run, std::string& output) {
  std::string text;
  for (const pb::Text& piece : run.request.scan_text()) text += piece.bytes();
  if (cl_dialect_of(run.request.program()) != ClDialect::Microsoft) {
    output.insert(0, text);
    return;
  }
  const std::string echo = output.substr(0, after_line(output, output.empty() ? std::string::npos : 0));
  const size_t start = ('\n' + text).find('\n' + echo);
  if (echo.empty() || start == std::string::npos)
    throw MustRunLocally("cl does not echo the source's name as usual");
  output.insert(echo.size(), text.substr(start + echo.size()));
}

uint64_t duration_us(const re::ExecutedActionMetadata& metadata) {
  const auto microseconds = [](const google::protobuf::Timestamp& time) {
    return time.seconds() * 1'000'000 + time.nanos() / 1000;
  };
  return std::max<int64_t>(microseconds(metadata.execution_completed_timestamp()) -
                               microseconds(metadata.execution_start_timestamp()),
                           0);
}

}  // namespace

pb::Reply run_on_worker(RemoteRun& run, ReapiStore& server) {
  ToolAction action;
  const re::ActionResult result = run.execute(server, [&] {
    action = make_tool_action(run);
    return std::move(action.packed);
  });
  std::string output = printed(server.blobs(), result.stdout_raw(), result.stdout_digest());
  const std::string errors = printed(server.blobs(), result.stderr_raw(), result.stderr_digest());
  if (result.exit_code() != 0) return RemoteRun::failure(errors + output);
  if (!run.request.preprocessed().empty()) add_scan_text(run, output);

  pb::Reply reply;
  *reply.mutable_ran()->mutable_trace() = run.request.scan_trace();
  reply.mutable_ran()->set_worker(result.execution_metadata().worker());
  pb::Hit& hit = *reply.mutable_ran()->mutable_hit();
  pb::Outputs& outputs = *hit.mutable_outputs();
  outputs.set_compile_us(duration_us(result.execution_metadata()));
  for (const bool is_stderr : {true, false}) {
    if ((is_stderr ? errors : output).empty()) continue;
    pb::Text& text = *outputs.add_text();
    text.set_is_stderr(is_stderr);
    text.set_bytes(is_stderr ? errors : output);
  }
  for (const std::string& path : action.output_paths) outputs.add_files()->set_path(path);
  run.fetch_outputs(server, result, action.output_names, hit);
  return reply;
}

}  // namespace kiln
