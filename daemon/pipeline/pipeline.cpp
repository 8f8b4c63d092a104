#include "daemon/pipeline/pipeline.h"

#include <google/protobuf/arena.h>

#include "daemon/compilers/parse.h"
#include "daemon/compilers/response_files.h"
#include "daemon/pipeline/command_key.h"

namespace kiln {
namespace {

Result<Invocation> parse(const pb::Command& command) {
  const ReadFile read = [&](const std::string& spelled) {
    const std::string path = absolute_path(command.directory(), spelled);
    const std::optional<Stamp> stamp = stamp_of(path);
    // Reading a pipe would take its contents from the compiler.
    if (path.starts_with("/proc/") || path.starts_with("/dev/fd/") || (stamp && !stamp->is_regular())) {
      throw std::system_error(std::make_error_code(std::errc::invalid_argument),
                              path + " is no regular file");
    }
    return read_file(path, ResponseFiles::kMaxBytes);
  };
  return parse_command(command.compiler(), {command.arguments().begin(), command.arguments().end()},
                       Environment(command.environment()), read);
}

bool has_special_output(const pb::Command& command, const Invocation& invocation) {
  const std::string path = absolute_path(command.directory(), invocation.output);
  if (invocation.output == "-" || path.starts_with("/proc/")) return true;
  if (path.starts_with("/dev/") && !path.starts_with("/dev/shm/")) return true;
  const std::optional<Stamp> stamp = stamp_of(path);
  return stamp && !stamp->is_regular();
}

pb::Reply ask_for_plan(const pb::Command& command) {
  pb::Reply reply;
  *reply.mutable_probe()->mutable_arguments() = command.arguments();
  reply.mutable_probe()->add_arguments("--dryrun");
  return reply;
}

}  // namespace

pb::Reply Pipeline::look_up(const pb::Lookup& lookup) {
  if (lookup.has_undelivered()) statistics_.take_back_hit(lookup.undelivered());
  const pb::Command& command = lookup.command();
  const Result<Invocation> invocation = parse(command);
  if (!invocation) return bypass(invocation.refusal());
  if (has_special_output(command, *invocation)) return bypass({Reason::SpecialOutput, invocation->output});
  if (invocation->targets_this_gpu && !command.has_probe_output()) return ask_for_plan(command);
  const Result<Digest> key = command_key(command, *invocation, digests_);
  if (!key) return bypass(key.refusal());

  pb::Reply reply;
  Result<pb::Outputs> outputs = find(*key, lookup);
  if (outputs) {
    statistics_.count_hit(*outputs);
    reply.set_note("hit");
    reply.mutable_hit()->set_blob_directory(store_.blob_directory());
    *reply.mutable_hit()->mutable_outputs() = std::move(*outputs);
  } else {
    reply.set_note("miss: " + outputs.refusal().text());
    reply.mutable_miss()->set_key(key->raw());
    reply.mutable_miss()->set_reason(static_cast<uint32_t>(outputs.refusal().reason));
  }
  return reply;
}

pb::Reply Pipeline::bypass(const Refusal& why) {
  statistics_.count_bypass(why.reason);
  pb::Reply reply;
  reply.mutable_bypass();
  reply.set_note("bypass: " + why.text());
  return reply;
}

Result<pb::Outputs> Pipeline::find(const Digest& key, const pb::Lookup& lookup) {
  if (lookup.has_undelivered()) return Refusal{Reason::Undelivered};
  if (lookup.recache()) return Refusal{Reason::Recache};
  const pb::Manifest manifest = store_.manifest(key);
  std::optional<Refusal> nearest;  // Why the most recently used entry does not fit.
  for (const std::string& raw_id : manifest.entries()) {
    const Digest id = Digest::from_raw(raw_id);
    google::protobuf::Arena arena;
    pb::Entry& entry = *google::protobuf::Arena::CreateMessage<pb::Entry>(&arena);
    std::optional<Refusal> change = store_.read_entry(id, entry)
                                        ? checker_.find_change(entry.inputs(), lookup)
                                        : Refusal{Reason::Evicted};
    if (!change && !store_.has_outputs(entry.outputs())) change = Refusal{Reason::Evicted};
    if (!change) {
      store_.note_hit(key, id, entry.outputs());
      return entry.outputs();
    }
    if (!nearest) nearest = change;
  }
  return nearest.value_or(Refusal{Reason::NewCommand});
}

pb::Reply Pipeline::take_report(const pb::Report& report) {
  pb::Reply reply;
  reply.mutable_done();
  if (report.failed()) {
    statistics_.count_failure();
    reply.set_note("failed");
    return reply;
  }
  Strings steps;
  std::optional<Refusal> refusal;
  try {
    refusal = store(report, steps);
  } catch (const std::exception& error) {
    refusal = Refusal{Reason::StoreFailed, error.what()};
    reply.set_problem(std::string("cannot store results: ") + error.what());
  }
  statistics_.count_miss(static_cast<Reason>(report.miss().reason()), steps,
                         refusal ? refusal->reason : Reason::None);
  reply.set_note(refusal ? "not stored: " + refusal->text() : "stored");
  return reply;
}

std::optional<Refusal> Pipeline::store(const pb::Report& report, Strings& steps) {
  const Refusal edited{Reason::EditedDuringCompile, "the source or a response file"};
  const Result<Invocation> invocation = parse(report.command());
  if (!invocation) return edited;
  const Result<Digest> key = command_key(report.command(), *invocation, digests_);
  if (!key || key->view() != report.miss().key()) return edited;
  const Result<Footprint> footprint = review_trace(report, *invocation);
  if (!footprint) return footprint.refusal();
  steps = footprint->steps;
  Result<pb::Inputs> inputs = recorder_.record(report, *footprint);
  if (!inputs) return inputs.refusal();

  pb::Entry entry;
  *entry.mutable_inputs() = std::move(*inputs);
  pb::Outputs& outputs = *entry.mutable_outputs();
  *outputs.mutable_text() = report.text();
  outputs.set_compile_us(report.compile_us());
  outputs.mutable_steps()->Add(steps.begin(), steps.end());
  store_.set_max_size(report.max_size());
  for (const Footprint::Output& output : footprint->outputs) {
    pb::OutputFile& file = *outputs.add_files();
    file.set_path(output.path);
    file.set_digest(store_.put_file(output.path).raw());
    file.set_keeps_mode(output.keeps_mode);
  }
  store_.put_entry(*key, entry);
  return std::nullopt;
}

}  // namespace kiln
