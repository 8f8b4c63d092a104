#include "daemon/pipeline/result_keeper.h"

#include "daemon/compilers/coff.h"
#include "daemon/compilers/nvcc_cutoff.h"
#include "daemon/pipeline/command_key.h"
#include "daemon/pipeline/dependencies.h"
#include "daemon/pipeline/events.h"
#include "daemon/pipeline/invocation_of.h"

namespace kiln {
namespace {

const Refusal kEdited{Reason::EditedDuringCompile, "the source or a response file"};

// Such an object is of no use without a PDB that other compiles go on changing.
bool needs_shared_pdb(const pb::Command& command, const Invocation& invocation) {
  const bool is_by_cl = invocation.kind == Invocation::Kind::Cl || invocation.is_for_windows;
  const std::string& own_pdb = invocation.named.own_pdb;
  return is_by_cl && (own_pdb.empty() || !stamp_of(absolute_path(command.directory(), own_pdb))) &&
         refers_to_type_server(absolute_path(command.directory(), invocation.output));
}

Strings tools_of(const pb::Report& report) {
  const std::string& tool = report.command().step().tool();
  return tool.empty() || tool == "host" ? tools_in(report.trace()) : Strings{tool};
}

}  // namespace

Digest history_key(const pb::Command& command, const Invocation& invocation) {
  return digest_of("history of " +
                   Roots(command.roots()).hide(absolute_path(command.directory(), invocation.source)));
}

pb::Reply ResultKeeper::take_report(const pb::Report& report, const Caller& caller) {
  const Result<Invocation> invocation = invocation_of(report.command());
  pb::Event event = event_of_report(report, invocation ? &*invocation : nullptr, tools_of(report));
  pb::Reply reply;
  std::optional<Refusal> refusal;
  try {
    parts_.store.set_max_size(report.max_size());
    refusal = report.command().has_step() ? store_step(report, caller, invocation, *reply.mutable_stored())
              : invocation                ? store_command(report, caller, *invocation, event, reply)
                                          : kEdited;
  } catch (const TooLarge& error) {
    refusal = Refusal{Reason::TooLarge, error.what()};
  } catch (const std::exception& error) {
    refusal = Refusal{Reason::StoreFailed, error.what()};
    reply.set_problem(std::string("cannot store results: ") + error.what());
  }
  reply.mutable_stored()->set_reason(static_cast<uint32_t>(refusal ? refusal->reason : Reason::None));
  reply.set_note(report.failed() ? "failed" : refusal ? "not stored: " + refusal->text() : "stored");
  if (refusal && !report.failed()) {
    event.set_unstored_reason(reply.stored().reason());
    event.set_unstored_detail(refusal->detail);
  }
  if (event.changes().empty() && !report.command().has_step())
    add_change(*event.mutable_changes(), name_of(static_cast<Reason>(event.reason())), event.detail());
  for (const pb::Span& span : report.spans()) parts_.chronicle.add(event_of_span(span, report.command()));
  parts_.chronicle.add(event);
  for (std::string& notice : parts_.store.take_notices()) reply.add_notices(std::move(notice));
  return reply;
}

std::optional<Refusal> ResultKeeper::store_command(const pb::Report& report, const Caller& caller,
                                                   const Invocation& invocation, pb::Event& event,
                                                   pb::Reply& reply) {
  const pb::Command& command = report.command();
  parts_.costs.learn(history_key(command, invocation), base_name(command.compiler()), report, std::nullopt);
  const Result<Key> key = command_key(command, invocation, parts_.files.digests);
  if (!key || key->digest.view() != report.miss().key()) return kEdited;
  Result<pb::Entry> entry = report.failed() ? Refusal{Reason::MissingOutput}
                            : report.unstored_step_reason() != 0
                                ? Refusal{static_cast<Reason>(report.unstored_step_reason()), "in a step"}
                                : make_entry(report, caller, invocation);
  pb::Entry key_alone;
  pb::Entry& known = entry ? *entry : key_alone;
  *known.mutable_key_parts() = key->parts;
  *event.mutable_changes() = parts_.last_compiles.explain(report, invocation, known);
  if (!entry) {
    if (!report.failed()) parts_.last_compiles.note(command, invocation, *key, "", entry.refusal().text());
    return entry.refusal();
  }
  if (report.wants_inputs()) *reply.mutable_dependencies() = dependencies_of(*entry, command, invocation);
  const Digest id = parts_.store.put_entry(key->digest, *entry);
  parts_.last_compiles.note(command, invocation, *key, id.raw());
  // cl's precompiled headers are good only on the machine that made them.
  if (report.has_farm() && !invocation.named.creates_precompiled_header)
    parts_.farm_desk.publish(report, {key->digest, source_key(event.source(), Roots(command.roots()))}, id);
  return std::nullopt;
}

Result<pb::Entry> ResultKeeper::make_entry(const pb::Report& report, const Caller& caller,
                                           const Invocation& invocation, pb::Stored* stored) {
  if (needs_shared_pdb(report.command(), invocation)) return Refusal{Reason::TypeServer};
  std::optional<pb::Report> completed;
  if (kIsWindows) {
    Strings inputs;
    for (const std::string& input : report.command().step().inputs())
      inputs.push_back(path_for_daemon(report.command(), input));
    Result<pb::Trace> trace = inference_.infer(report, invocation, inputs);
    if (!trace) return trace.refusal();
    *completed.emplace(report).mutable_trace() = std::move(*trace);
  }
  const pb::Report& traced = completed ? *completed : report;
  Result<Footprint> footprint = review_trace(traced, invocation);
  if (!footprint) return footprint.refusal();
  footprint->steps = tools_of(report);
  Result<pb::Entry> entry = writer_.write(traced, invocation, *footprint);
  // Once its launcher has stopped waiting, the build is free to put something else in an output's place.
  if (caller.has_left())
    return Refusal{Reason::EditedDuringCompile, "the build went on before its outputs were read"};
  if (!entry || stored == nullptr) return entry;
  for (std::string& name : architectures_of(report.command().step()))
    entry->mutable_outputs()->add_architectures(std::move(name));
  for (const Footprint::Output& output : footprint->outputs) stored->add_outputs(output.path);
  return entry;
}

std::optional<Refusal> ResultKeeper::store_step(const pb::Report& report, const Caller& caller,
                                                const Result<Invocation>& invocation, pb::Stored& stored) {
  const pb::Step& step = report.command().step();
  const auto learn = [&](std::optional<bool> ir_is_new) {
    if (!step.history_key().empty())
      parts_.costs.learn(Digest::from_raw(step.history_key()), step.tool(), report, ir_is_new);
  };
  if (report.failed() || report.miss().key().empty() || !invocation) {
    learn(std::nullopt);
    return Refusal{Reason::StepNotStored};
  }
  const Result<pb::Entry> entry = make_entry(report, caller, *invocation, &stored);
  learn(entry ? store_by_ir(report, *entry) : std::nullopt);
  if (!entry) return entry.refusal();
  stored.set_entry(put_entry(report, Digest::from_raw(report.miss().key()), *entry).raw());
  return std::nullopt;
}

// Returns whether the IR is new, or nothing if the PTX was not stored by it.
std::optional<bool> ResultKeeper::store_by_ir(const pb::Report& report, pb::Entry entry) {
  const pb::Step& step = report.command().step();
  // The back end's warnings hold line numbers that the IR need not, and would be lost.
  const auto is_repeatable = [](const pb::Text& text) {
    return text.is_stderr() && is_front_end_text(text.bytes());
  };
  if (!step.has_cutoff() || entry.outputs().files_size() != step.outputs_size() ||
      !std::ranges::all_of(report.text(), is_repeatable)) {
    return std::nullopt;
  }
  const Result<Digest> key = step_key(report.command(), step.cutoff().from_ir(), parts_.files.digests);
  if (!key) return std::nullopt;
  pb::Outputs& outputs = *entry.mutable_outputs();
  outputs.clear_text();
  outputs.mutable_files()->DeleteSubrange(1, outputs.files_size() - 1);
  const bool is_new = parts_.store.manifest(*key).entries().empty();
  put_entry(report, *key, entry);
  if (report.has_farm()) put_entry(report, cutoff_mark(step), {});
  return is_new;
}

Digest ResultKeeper::put_entry(const pb::Report& report, const Digest& key, const pb::Entry& entry) {
  const Digest id = parts_.store.put_entry(key, entry);
  if (report.has_farm()) parts_.farm_desk.publish(report, {key}, id);
  return id;
}

}  // namespace kiln
