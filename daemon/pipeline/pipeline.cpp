#include "daemon/pipeline/pipeline.h"

#include <google/protobuf/arena.h>

#include "daemon/compilers/coff.h"
#include "daemon/compilers/header_listing.h"
#include "daemon/compilers/nvcc.h"
#include "daemon/compilers/nvcc_cutoff.h"
#include "daemon/compilers/nvcc_plan.h"
#include "daemon/inputs/machine.h"
#include "daemon/inputs/nvcc_wrapper.h"
#include "daemon/inputs/path_kinds.h"
#include "daemon/pipeline/command_key.h"
#include "daemon/pipeline/dependencies.h"
#include "daemon/pipeline/invocation_of.h"
#include "daemon/reapi/installed_tool.h"

namespace kiln {
namespace {

bool has_special_output(const pb::Command& command, const Invocation& invocation) {
  const std::string path = absolute_path(command.directory(), invocation.output);
  if (invocation.output == "-" || is_kernel_path(path)) return true;
  const std::optional<Stamp> stamp = stamp_of(path);
  return stamp && !stamp->is_regular();
}

void ask_for_dry_run(const pb::Command& command, pb::Probe& probe) {
  for (const std::string& argument :
       dry_run_arguments({command.arguments().begin(), command.arguments().end()})) {
    probe.add_arguments(argument);
  }
}

bool comes_from_nvcc_itself(const pb::Plan& plan, const pb::Command& command) {
  const std::string home =
      join_path(command.directory(), Environment(plan.assignments()).value_or("_HERE_", ""));
  const std::optional<std::string> nvcc = unwrapped_nvcc(command.compiler());
  return nvcc && stamp_of(*nvcc) == stamp_of(join_path(home, base_name(*nvcc)));
}

pb::Reply split(const Invocation& invocation) {
  pb::Reply reply;
  reply.mutable_split()->set_jobs(invocation.jobs);
  for (const Strings& part : invocation.parts)
    reply.mutable_split()->add_parts()->mutable_arguments()->Add(part.begin(), part.end());
  return reply;
}

// Such an object is of no use without a PDB that other compiles go on changing.
bool needs_shared_pdb(const pb::Command& command, const Invocation& invocation) {
  const bool is_by_cl = invocation.kind == Invocation::Kind::Cl || invocation.is_for_windows;
  const std::string& own_pdb = invocation.named.own_pdb;
  return is_by_cl && (own_pdb.empty() || !stamp_of(absolute_path(command.directory(), own_pdb))) &&
         refers_to_type_server(absolute_path(command.directory(), invocation.output));
}

Digest history_key(const pb::Command& command, const Invocation& invocation) {
  return digest_of("history of " +
                   Roots(command.roots()).hide(absolute_path(command.directory(), invocation.source)));
}

}  // namespace

pb::Reply Pipeline::look_up(const pb::Lookup& lookup) {
  if (lookup.has_undelivered()) statistics_.count_hit(lookup.undelivered(), lookup.command().has_step(), -1);
  return lookup.command().has_step() ? look_up_step(lookup) : look_up_command(lookup);
}

pb::Reply Pipeline::look_up_command(const pb::Lookup& lookup) {
  const pb::Command& command = lookup.command();
  const Result<Invocation> invocation = invocation_of(command);
  if (!invocation) return bypass(invocation.refusal());
  if (!invocation->parts.empty()) return split(*invocation);
  if (has_special_output(command, *invocation)) return bypass({Reason::SpecialOutput, invocation->output});
  if (invocation->targets_this_gpu && !command.has_probe_output()) {
    pb::Reply reply;
    ask_for_dry_run(command, *reply.mutable_probe());
    return reply;
  }
  const Result<Digest> key = command_key(command, *invocation, digests_);
  if (!key) return bypass(key.refusal());

  pb::Reply reply = hit_or_miss(*key, lookup, *invocation);
  if (reply.has_hit()) return reply;
  if (kIsWindows && !installed_tool(command.compiler()))
    return bypass({Reason::UnsupportedCompiler, "a wrapper"});
  pb::Miss& miss = *reply.mutable_miss();
  if (kIsWindows)
    *miss.mutable_listing() = header_listing(command.compiler(), *invocation, command.directory());
  *miss.mutable_demand() = costs_.demand(history_key(command, *invocation), base_name(command.compiler()));
  if (invocation->kind == Invocation::Kind::Nvcc && unwrapped_nvcc(command.compiler())) {
    ask_for_dry_run(command, *miss.mutable_dry_run());
  }
  if (invocation->kind == Invocation::Kind::Gnu) {
    for (const std::string& option : Roots(command.roots()).compiler_options())
      miss.add_extra_arguments(option);
  }
  add_offer(lookup, *invocation, history_key(command, *invocation), miss);
  return reply;
}

pb::Reply Pipeline::look_up_step(const pb::Lookup& lookup) {
  const pb::Step& step = lookup.command().step();
  const Result<Digest> key = step_key(lookup.command(), step, digests_);
  if (!key) return {};  // The step will say what it lacks.
  const Result<Invocation> invocation = invocation_of(lookup.command());
  if (!invocation) return {};
  pb::Reply reply = hit_or_miss(*key, lookup, *invocation);
  if (reply.has_miss()) {
    if (invocation->kind == Invocation::Kind::Cl)
      *reply.mutable_miss()->mutable_listing() =
          header_listing(step.arguments(0), *invocation, lookup.command().directory());
    reply.mutable_miss()->set_try_fingerprint(!lookup.recache() && is_fingerprint_promising(lookup));
    add_offer(lookup, *invocation,
              step.history_key().empty() ? Digest() : Digest::from_raw(step.history_key()),
              *reply.mutable_miss());
  }
  if (reply.has_hit() && step.arguments().empty())
    costs_.learn_of_cutoff(Digest::from_raw(step.history_key()));
  return reply;
}

bool Pipeline::is_fingerprint_promising(const pb::Lookup& lookup) {
  const pb::Step& step = lookup.command().step();
  if (costs_.is_fingerprint_promising(step)) return true;
  // A fresh machine has no history, but someone else may have stored this file's PTX by its IR.
  return step.has_cutoff() && lookup.has_farm() &&
         costs_.known_duration_us(Digest::from_raw(step.history_key())) == 0 &&
         farm_desk_.has_mark(lookup.farm(), cutoff_mark(step));
}

void Pipeline::add_offer(const pb::Lookup& lookup, const Invocation& invocation, const Digest& history,
                         pb::Miss& miss) {
  if (!lookup.has_farm()) return;
  if (auto offer = farm_desk_.offer(lookup, invocation, costs_.known_duration_us(history)))
    *miss.mutable_offer() = std::move(*offer);
}

pb::Reply Pipeline::bypass(const Refusal& why) {
  statistics_.count_bypass(why.reason);
  pb::Reply reply;
  reply.mutable_bypass();
  reply.set_note("bypass: " + why.text());
  return reply;
}

pb::Reply Pipeline::hit_or_miss(const Digest& key, const pb::Lookup& lookup, const Invocation& invocation) {
  pb::Reply reply;
  Result<pb::Hit> hit = find(key, lookup);
  const auto holds_here = [&](const pb::Inputs& inputs) { return !checker_.find_change(inputs, lookup); };
  const bool may_fetch = !hit && lookup.has_farm() && !lookup.recache() && !lookup.has_undelivered();
  const bool is_fetched = may_fetch && farm_desk_.fetch(lookup, invocation, key, holds_here);
  if (is_fetched) hit = find(key, lookup);
  if (hit) {
    statistics_.count_hit(hit->outputs(), lookup.command().has_step(), 1);
    localise(*hit->mutable_outputs(), lookup.command());
    if (is_fetched) statistics_.count_farm_hit(lookup.command().has_step());
    reply.set_note(is_fetched ? "hit in the shared cache" : "hit");
    if (pb::Entry entry; lookup.wants_inputs() && store_.read_entry(Digest::from_raw(hit->entry()), entry))
      *reply.mutable_dependencies() = dependencies_of(entry, lookup.command(), invocation);
    *reply.mutable_hit() = std::move(*hit);
  } else {
    reply.set_note("miss: " + hit.refusal().text());
    reply.mutable_miss()->set_key(key.raw());
    reply.mutable_miss()->set_reason(static_cast<uint32_t>(hit.refusal().reason));
  }
  return reply;
}

Result<pb::Hit> Pipeline::find(const Digest& key, const pb::Lookup& lookup) {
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
      pb::Hit hit;
      hit.set_blob_directory(store_.blob_directory());
      hit.set_entry(raw_id);
      *hit.mutable_outputs() = entry.outputs();
      return hit;
    }
    if (!nearest) nearest = change;
  }
  return nearest.value_or(Refusal{Reason::NewCommand});
}

pb::Reply Pipeline::plan(const pb::PlanRequest& request) {
  const pb::Command& command = request.command();
  const Result<Invocation> invocation = invocation_of(command);
  Result<pb::Plan> plan =
      !invocation
          ? invocation.refusal()
          : plan_nvcc(request.dry_run(), *invocation,
                      {command.directory(), Roots(command.roots()),
                       invocation->targets_this_cpu ? cpu_identity() : "", request.early_cutoff()},
                      Environment(command.environment()),
                      [&](const std::string& path) { return read_response_file(command.directory(), path); });
  if (plan && !comes_from_nvcc_itself(*plan, command))
    plan = Refusal{Reason::UnsupportedCompiler, "a wrapper"};
  pb::Reply reply;
  if (plan) {
    costs_.estimate(*plan);
    *reply.mutable_plan() = std::move(*plan);
  } else {
    reply.set_note(plan.refusal().detail);
  }
  return reply;
}

pb::Reply Pipeline::take_report(const pb::Report& report) {
  const bool is_step = report.command().has_step();
  pb::Reply reply;
  std::optional<Refusal> refusal;
  try {
    store_.set_max_size(report.max_size());
    refusal = is_step ? store_step(report, *reply.mutable_stored()) : store_command(report, reply);
  } catch (const std::exception& error) {
    refusal = Refusal{Reason::StoreFailed, error.what()};
    reply.set_problem(std::string("cannot store results: ") + error.what());
  }
  const Reason why_not = refusal ? refusal->reason : Reason::None;
  reply.mutable_stored()->set_reason(static_cast<uint32_t>(why_not));
  reply.set_note(report.failed() ? "failed" : refusal ? "not stored: " + refusal->text() : "stored");
  if (is_step) return reply;
  if (report.failed()) {
    statistics_.count_failure();
  } else {
    statistics_.count_miss(static_cast<Reason>(report.miss().reason()), why_not);
  }
  return reply;
}

std::optional<Refusal> Pipeline::store_command(const pb::Report& report, pb::Reply& reply) {
  const pb::Command& command = report.command();
  const Refusal edited{Reason::EditedDuringCompile, "the source or a response file"};
  const Result<Invocation> invocation = invocation_of(command);
  if (!invocation) return edited;
  costs_.learn(history_key(command, *invocation), base_name(command.compiler()), report, std::nullopt);
  if (report.failed()) return std::nullopt;
  const Result<Digest> key = command_key(command, *invocation, digests_);
  if (!key || key->view() != report.miss().key()) return edited;
  statistics_.count_runs(tools_in(report.trace()), report.ran_remotely());
  if (report.unstored_step_reason() != 0)
    return Refusal{static_cast<Reason>(report.unstored_step_reason()), "in a step"};
  const Result<pb::Entry> entry = make_entry(report, *invocation, tools_in(report.trace()));
  if (!entry) return entry.refusal();
  if (report.wants_inputs()) *reply.mutable_dependencies() = dependencies_of(*entry, command, *invocation);
  // cl's precompiled headers are good only on the machine that made them.
  invocation->named.creates_precompiled_header ? store_.put_entry(*key, *entry)
                                               : put_entry(report, *key, *entry);
  return std::nullopt;
}

Result<pb::Entry> Pipeline::make_entry(const pb::Report& report, const Invocation& invocation, Strings tools,
                                       pb::Stored* stored) {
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
  footprint->steps = std::move(tools);
  Result<pb::Entry> entry = writer_.write(traced, invocation, *footprint);
  if (!entry || stored == nullptr) return entry;
  for (const Footprint::Output& output : footprint->outputs) stored->add_outputs(output.path);
  return entry;
}

std::optional<Refusal> Pipeline::store_step(const pb::Report& report, pb::Stored& stored) {
  const pb::Step& step = report.command().step();
  const auto learn = [&](std::optional<bool> ir_is_new) {
    if (!step.history_key().empty())
      costs_.learn(Digest::from_raw(step.history_key()), step.tool(), report, ir_is_new);
  };
  const Strings tools = step.tool() == "host" ? tools_in(report.trace()) : Strings{step.tool()};
  statistics_.count_runs(tools, report.ran_remotely());
  if (report.failed() || report.miss().key().empty()) {
    learn(std::nullopt);
    return Refusal{Reason::StepNotStored};
  }
  const Result<pb::Entry> entry = make_entry(report, *invocation_of(report.command()), tools, &stored);
  learn(entry ? store_by_ir(report, *entry) : std::nullopt);
  if (!entry) return entry.refusal();
  stored.set_entry(put_entry(report, Digest::from_raw(report.miss().key()), *entry).raw());
  return std::nullopt;
}

// Returns whether the IR is new, or nothing if the PTX was not stored by it.
std::optional<bool> Pipeline::store_by_ir(const pb::Report& report, pb::Entry entry) {
  const pb::Step& step = report.command().step();
  // The back end's warnings hold line numbers that the IR need not, and would be lost.
  const auto is_repeatable = [](const pb::Text& text) { return is_front_end_text(text.bytes()); };
  if (!step.has_cutoff() || entry.outputs().files_size() != step.outputs_size() ||
      !std::ranges::all_of(report.text(), is_repeatable)) {
    return std::nullopt;
  }
  const Result<Digest> key = step_key(report.command(), step.cutoff().from_ir(), digests_);
  if (!key) return std::nullopt;
  pb::Outputs& outputs = *entry.mutable_outputs();
  outputs.clear_text();
  outputs.mutable_files()->DeleteSubrange(1, outputs.files_size() - 1);
  const bool is_new = store_.manifest(*key).entries().empty();
  put_entry(report, *key, entry);
  if (report.has_farm()) put_entry(report, cutoff_mark(step), {});
  return is_new;
}

Digest Pipeline::put_entry(const pb::Report& report, const Digest& key, const pb::Entry& entry) {
  const Digest id = store_.put_entry(key, entry);
  if (report.has_farm()) farm_desk_.publish(report, key, id);
  return id;
}

}  // namespace kiln
