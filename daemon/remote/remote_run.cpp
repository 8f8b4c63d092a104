#include "daemon/remote/remote_run.h"

#include "common/environment.h"
#include "common/work_layout.h"
#include "daemon/compilers/side_outputs.h"
#include "daemon/inputs/path_kinds.h"
#include "daemon/pipeline/command_key.h"
#include "daemon/remote/reapi_server.h"
#include "daemon/remote/result_files.h"

namespace kiln {
namespace {

using namespace std::chrono_literals;

constexpr int kMaxRounds = 4;

// No fault of the farm: this command is one to run here.
struct StaysHere : std::runtime_error {
  using runtime_error::runtime_error;
};

pb::Reply declined(const std::string& why) {
  pb::Reply reply;
  reply.mutable_declined();
  reply.set_note(why);
  return reply;
}

std::string contents_of(const re::OutputFile& file, BlobService& blobs) {
  return has_contents_inline(file) ? file.contents() : blobs.read({file.digest()})[0];
}

pb::WorkResult read_work_result(BlobService& blobs, const re::ActionResult& result) {
  const re::OutputFile* file = find_file(result, work::kResult.substr(1), kMaxRecordBytes);
  pb::WorkResult work;
  if (file == nullptr || !work.ParseFromString(contents_of(*file, blobs))) {
    const bool has_message =
        result.stderr_digest().size_bytes() > 0 && result.stderr_digest().size_bytes() < 4096;
    throw std::runtime_error("an action ended with status " + std::to_string(result.exit_code()) +
                             " and no result " +
                             (has_message ? blobs.read({result.stderr_digest()})[0] : result.stderr_raw()));
  }
  if (!work.obstacle().empty()) throw RemoteError(grpc::UNIMPLEMENTED, work.obstacle());
  return work;
}

// The CUDA tools load the time zone at every start, and make no use of it.
void drop_idle_clock_readings(const pb::Command& command, pb::Trace& trace) {
  if (!command.has_step() || command.step().tool() == "host") return;
  auto& accesses = *trace.mutable_accesses();
  accesses.erase(std::remove_if(accesses.begin(), accesses.end(),
                                [](const pb::Access& access) { return is_time_zone(access.path()); }),
                 accesses.end());
}

// With line information, ptxas looks at the files that lines like `.file 1 "/src/a.cu"` name.
Strings sources_in_ptx(const std::string& path) {
  const std::string text = read_file(path, size_t{2} << 30);
  Strings sources;
  for (size_t at = text.find("\t.file\t"); at != std::string::npos; at = text.find("\t.file\t", at + 1)) {
    const size_t open = text.find('"', at);
    if (open != std::string::npos)
      sources.push_back(text.substr(open + 1, text.find('"', open + 1) - open - 1));
  }
  return sources;
}

}  // namespace

std::string toolchain_activity(const pb::Offer& offer) { return "toolchain " + offer.probes_key(); }

pb::Reply RemoteRun::run() {
  try {
    ReapiServer* server = means_.farm.executor();
    return server == nullptr ? declined("the farm is down") : run_until_complete(*server);
  } catch (const StaysHere& reason) {
    return declined(reason.what());
  } catch (const Execution::Abandoned& reason) {
    return declined(reason.what());
  } catch (const std::exception& error) {
    means_.farm.note_fault(error, "running steps");
    return declined(error.what());
  }
}

pb::Reply RemoteRun::run_until_complete(ReapiServer& server) {
  for (int round = 1;; ++round) {
    execution_.enter(Execution::Stage::Sending);
    const re::ActionResult result = execute(server, pack());
    pb::WorkResult work = read_work_result(server.blobs(), result);
    drop_idle_clock_readings(dispatch_.command(), *work.mutable_trace());
    review(work);
    const pb::Sightings gaps = view_.find_gaps(work.trace());
    if (!gaps.paths().empty() || !gaps.listed().empty()) {
      means_.needs.learn_from_gaps(dispatch_.offer().probes_key(), gaps);
      if (round == kMaxRounds)
        throw StaysHere("the worker lacked " + (gaps.paths().empty() ? gaps.listed(0) : gaps.paths(0)));
      for (const std::string& path : gaps.listed()) view_.add_listing(path);
      continue;  // Finding the gaps has added their files.
    }
    if (work.failed()) {
      pb::Reply reply = declined("it failed on a worker");
      reply.mutable_declined()->set_remote_error(work.text().empty() ? "no message" : work.text(0).bytes());
      return reply;
    }
    pb::Reply reply;
    pb::RemoteRun& ran = *reply.mutable_ran();
    *ran.mutable_hit() = fetch_outputs(server, result, work);
    view_.adopt(*work.mutable_trace());
    *ran.mutable_trace() = std::move(*work.mutable_trace());
    ran.set_peak_bytes(work.peak_bytes());
    return reply;
  }
}

void RemoteRun::fill_view() {
  const pb::Command& command = dispatch_.command();
  const auto add = [&](std::string_view path) { view_.add(absolute_path(command.directory(), path)); };
  const bool needs_cuda = command.has_step() ? command.step().tool() != "host"
                                             : extension_of(invocation_.source) == ".cu" ||
                                                   contains(invocation_.arguments, "cuda");
  if (!needs_cuda) view_.blank_out_cuda_tools();
  means_.needs.add_to(dispatch_.offer().probes_key(), view_);
  for (const std::string& path : dispatch_.scanned().paths()) view_.add(path);
  for (const std::string& path : dispatch_.scanned().listed()) view_.add_listing(path);
  add(dispatch_.program());
  add(command.directory());
  add(Environment(command.environment()).value_or("PWD", "."));
  if (!command.has_step()) add(invocation_.source);
  for (const Invocation::ResponseFile& file : invocation_.response_files) add(file.path);
  for (const std::string& output : named_outputs(invocation_))
    add(parent_of(absolute_path(command.directory(), output)));
  for (const std::string& argument : command.step().arguments()) {
    if (command.step().tool() != "ptxas" || extension_of(argument) != ".ptx") continue;
    add(argument);  // The user's own, or else a scratch file, which no view holds.
    for (const std::string& source : sources_in_ptx(path_for_daemon(command, argument))) add(source);
  }
  for (const PathFacts::Target& file : view_.files()) {
    if (file.stamp.is_executable()) view_.add(interpreter_of(file.path));
  }
}

PackedAction RemoteRun::pack() {
  try {
    fill_view();
    return pack_action(dispatch_, view_, means_.hashes);
  } catch (const std::exception& error) {
    throw StaysHere(error.what());
  }
}

re::ActionResult RemoteRun::execute(ReapiServer& server, const PackedAction& action) {
  // Servers report an evicted input in many ways, so any failure earns a second try.
  for (bool is_last = false;; is_last = true) {
    execution_.enter(Execution::Stage::Sending);
    server.blobs().upload(action.blobs);
    re::ExecuteResponse response = execution_.run(server.connection(), action.digest, dispatch_.recache());
    const auto code = static_cast<grpc::StatusCode>(response.status().code());
    if (code == grpc::OK) return std::move(*response.mutable_result());
    const bool is_over_limit = code == grpc::DEADLINE_EXCEEDED || code == grpc::RESOURCE_EXHAUSTED;
    if (is_last || is_over_limit) {
      if (!is_over_limit) blame_toolchain(server, action, response.status());
      // Not the connection's codes, which would take the whole farm down.
      throw RemoteError(grpc::UNKNOWN, response.status().message());
    }
    server.doubt_blobs();
  }
}

// Returns if the toolchain is not at fault.
void RemoteRun::blame_toolchain(ReapiServer& server, const PackedAction& action,
                                const google::rpc::Status& status) {
  const std::string words = status.SerializeAsString();
  const auto is_named = [&](const PackedAction::Withheld& file) {
    return has_text(words, file.digest.hash());
  };
  auto culprit = std::ranges::find_if(action.toolchain, is_named);
  if (culprit == action.toolchain.end() && status.code() == grpc::NOT_FOUND) {
    culprit = std::ranges::find_if(action.toolchain, [&](const PackedAction::Withheld& file) {
      return !server.blobs().find_missing({file.digest}).empty();
    });
  }
  if (culprit == action.toolchain.end()) return;
  const std::string why =
      "the workers do not have " + culprit->path + " with SHA-256 " + culprit->digest.hash();
  means_.farm.pause(toolchain_activity(dispatch_.offer()), 5min);
  means_.farm.tell("toolchain " + action.toolchain_id,
                   why + ", so its steps run here; install it there or set KILN_SEND_TOOLCHAIN=1");
  throw StaysHere(why);
}

void RemoteRun::review(const pb::WorkResult& work) {
  if (work.trace().gap() != pb::Trace::NONE) throw StaysHere("it cannot be traced");
  for (const pb::Access& access : work.trace().accesses()) {
    const std::string& path = access.path();
    if (!path.starts_with('/')) throw std::runtime_error("a worker's trace is malformed");
    if (is_time_zone(path)) throw StaysHere("it reads the clock");
    const bool is_stream = path == "/dev/stdin" || path == "/dev/stdout" || path == "/dev/stderr" ||
                           path.starts_with("/dev/fd/");
    const bool is_inherited = path.starts_with("/proc/self/fd/") && !is_within(path, kScratch) &&
                              (access.read() || access.written());
    if (is_stream || is_inherited) throw StaysHere("it uses " + path);
    if (is_kernel_path(path)) continue;
    if (access.read() && view_.is_blank(path)) throw StaysHere("it reads " + path);
    const bool changes_old_file = access.has_stamp() && (access.written() || access.removed());
    if (changes_old_file || access.appended()) throw StaysHere("it changes " + path);
  }
}

pb::Hit RemoteRun::fetch_outputs(ReapiServer& server, const re::ActionResult& result,
                                 const pb::WorkResult& work) {
  const pb::Command& command = dispatch_.command();
  const std::string primary = absolute_path(command.directory(), invocation_.output);
  if (!contains(work.outputs(), primary)) throw std::runtime_error("a result lacks " + primary);
  pb::Hit hit;
  hit.set_blob_directory(means_.store.blob_directory());
  pb::Outputs& outputs = *hit.mutable_outputs();
  *outputs.mutable_text() = work.text();
  outputs.set_compile_us(work.duration_us());
  std::vector<re::Digest> digests;
  for (const std::string& path : work.outputs()) {
    const bool is_planned = contains(dispatch_.scratch_outputs(), path);
    if (!is_planned && !may_write(invocation_, command.directory(), path))
      throw StaysHere("it writes " + path);
    const re::OutputFile* file =
        find_file(result, work::output_path(outputs.files_size()).substr(1), kMaxOutputBytes);
    if (file == nullptr) throw std::runtime_error(path + " is missing from a result, or over 4 GiB");
    digests.push_back(file->digest());
    pb::OutputFile& output = *outputs.add_files();
    output.set_path(path_for_daemon(command, path));
    output.set_keeps_mode(is_rewritten_in_place(path, primary));
  }
  server.blobs().download(digests, [&](size_t index, const Source& source) {
    outputs.mutable_files(static_cast<int>(index))
        ->set_digest(means_.store.put_blob(source, digests[index].size_bytes()).raw());
  });
  return hit;
}

}  // namespace kiln
