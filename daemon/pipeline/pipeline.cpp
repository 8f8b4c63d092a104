#include "daemon/pipeline/pipeline.h"

#include <google/protobuf/arena.h>

#include "daemon/compilers/header_listing.h"
#include "daemon/compilers/nvcc.h"
#include "daemon/compilers/nvcc_cutoff.h"
#include "daemon/compilers/nvcc_plan.h"
#include "daemon/compilers/prefix_maps.h"
#include "daemon/inputs/machine.h"
#include "daemon/inputs/nvcc_wrapper.h"
#include "daemon/inputs/path_kinds.h"
#include "daemon/pipeline/command_key.h"
#include "daemon/pipeline/dependencies.h"
#include "daemon/pipeline/events.h"
#include "daemon/pipeline/invocation_of.h"
#include "daemon/pipeline/module_ids.h"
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

void add_prefix_maps(const pb::Command& command, const Invocation& invocation,
                     google::protobuf::RepeatedPtrField<std::string>& options) {
  for (std::string& option : prefix_map_options(invocation, Roots(command.roots()), command.directory()))
    options.Add(std::move(option));
}

pb::Reply split(const Invocation& invocation) {
  pb::Reply reply;
  reply.mutable_split()->set_jobs(invocation.jobs);
  for (const Strings& part : invocation.parts)
    reply.mutable_split()->add_parts()->mutable_arguments()->Add(part.begin(), part.end());
  return reply;
}

}  // namespace

pb::Reply Pipeline::look_up(const pb::Lookup& lookup) {
  if (lookup.has_undelivered())
    parts_.chronicle.add(
        event_of_hit(pb::Event::UNDELIVERED, lookup.command(), nullptr, lookup.undelivered()));
  return lookup.command().has_step() ? look_up_step(lookup) : look_up_command(lookup);
}

pb::Reply Pipeline::look_up_command(const pb::Lookup& lookup) {
  const pb::Command& command = lookup.command();
  const Result<Invocation> invocation = invocation_of(command);
  if (!invocation) return bypass(lookup, invocation.refusal());
  if (!invocation->parts.empty()) return split(*invocation);
  if (has_special_output(command, *invocation))
    return bypass(lookup, {Reason::SpecialOutput, invocation->output});
  if (invocation->targets_this_gpu && !command.has_probe_output()) {
    pb::Reply reply;
    ask_for_dry_run(command, *reply.mutable_probe());
    return reply;
  }
  const Result<Key> key = command_key(command, *invocation, parts_.files.digests);
  if (!key) return bypass(lookup, key.refusal());

  pb::Reply reply = hit_or_miss(key->digest, lookup, *invocation);
  if (reply.has_bypass()) return reply;
  if (reply.has_hit()) {
    if (!lookup.only_asks()) parts_.last_compiles.note(command, *invocation, *key, reply.hit().entry());
    if (lookup.wants_prefix_maps() && invocation->kind != Invocation::Kind::Cl)
      add_prefix_maps(command, *invocation, *reply.mutable_hit()->mutable_prefix_maps());
    return reply;
  }
  if (kIsWindows && !installed_tool(command.compiler()))
    return bypass(lookup, {Reason::UnsupportedCompiler, "a wrapper"});
  pb::Miss& miss = *reply.mutable_miss();
  if (kIsWindows)
    *miss.mutable_listing() = header_listing(command.compiler(), *invocation, command.directory());
  *miss.mutable_demand() =
      parts_.costs.demand(history_key(command, *invocation), base_name(command.compiler()));
  if (invocation->kind == Invocation::Kind::Nvcc && unwrapped_nvcc(command.compiler())) {
    ask_for_dry_run(command, *miss.mutable_dry_run());
  }
  if (invocation->kind == Invocation::Kind::Gnu)
    add_prefix_maps(command, *invocation, *miss.mutable_extra_arguments());
  add_offer(lookup, *invocation, history_key(command, *invocation), miss);
  return reply;
}

pb::Reply Pipeline::look_up_step(const pb::Lookup& lookup) {
  const pb::Step& step = lookup.command().step();
  const Result<Digest> key = step_key(lookup.command(), step, parts_.files.digests);
  if (!key) return {};  // The step will say what it lacks.
  const Result<Invocation> invocation = invocation_of(lookup.command());
  if (!invocation) return {};
  pb::Reply reply = hit_or_miss(*key, lookup, *invocation);
  if (reply.has_miss()) {
    if (invocation->kind == Invocation::Kind::Cl)
      *reply.mutable_miss()->mutable_listing() =
          header_listing(step.arguments(0), *invocation, lookup.command().directory());
    for (std::string& argument : seed_for_step(lookup.command(), *key))
      reply.mutable_miss()->add_extra_arguments(std::move(argument));
    reply.mutable_miss()->set_try_fingerprint(!lookup.recache() && is_fingerprint_promising(lookup));
    add_offer(lookup, *invocation,
              step.history_key().empty() ? Digest() : Digest::from_raw(step.history_key()),
              *reply.mutable_miss());
  }
  if (reply.has_hit() && step.arguments().empty())
    parts_.costs.learn_of_cutoff(Digest::from_raw(step.history_key()));
  return reply;
}

bool Pipeline::is_fingerprint_promising(const pb::Lookup& lookup) {
  const pb::Step& step = lookup.command().step();
  if (parts_.costs.is_fingerprint_promising(step)) return true;
  // A fresh machine has no history, but someone else may have stored this file's PTX by its IR.
  return step.has_cutoff() && lookup.has_farm() &&
         parts_.costs.known_duration_us(Digest::from_raw(step.history_key())) == 0 &&
         parts_.farm_desk.has_mark(lookup.farm(), cutoff_mark(step));
}

void Pipeline::add_offer(const pb::Lookup& lookup, const Invocation& invocation, const Digest& history,
                         pb::Miss& miss) {
  if (!lookup.has_farm()) return;
  if (auto offer = parts_.farm_desk.offer(lookup, invocation, parts_.costs.known_duration_us(history)))
    *miss.mutable_offer() = std::move(*offer);
}

pb::Reply Pipeline::bypass(const pb::Lookup& lookup, const Refusal& why) {
  pb::Event event = event_of(pb::Event::BYPASS, lookup.command(), nullptr);
  event.set_reason(static_cast<uint32_t>(why.reason));
  event.set_detail(printable_line(why.detail));
  if (!lookup.only_asks()) parts_.chronicle.add(event);
  pb::Reply reply;
  reply.mutable_bypass();
  reply.set_note("bypass: " + why.text());
  return reply;
}

pb::Reply Pipeline::hit_or_miss(const Digest& key, const pb::Lookup& lookup, const Invocation& invocation) {
  pb::Reply reply;
  Result<pb::Hit> hit = find(key, lookup);
  // On a miss, the stored steps or the shared cache would bring the wrong result back.
  if (!hit && hit.refusal().reason == Reason::WrongHit) return bypass(lookup, hit.refusal());
  const auto holds_here = [&](const pb::Inputs& inputs) { return !checker_.find_change(inputs, lookup); };
  const bool may_fetch = !hit && lookup.has_farm() && !lookup.recache() && !lookup.has_undelivered();
  const bool is_fetched = may_fetch && parts_.farm_desk.fetch(lookup, invocation, key, holds_here);
  if (is_fetched) hit = find(key, lookup);
  if (hit) {
    const auto outcome = is_fetched ? pb::Event::SHARED_HIT : pb::Event::HIT;
    if (!lookup.only_asks())
      parts_.chronicle.add(event_of_hit(outcome, lookup.command(), &invocation, hit->outputs()));
    localise(*hit->mutable_outputs(), lookup.command());
    reply.set_note(is_fetched ? "hit in the shared cache" : "hit");
    if (pb::Entry entry;
        lookup.wants_inputs() && parts_.store.read_entry(Digest::from_raw(hit->entry()), entry))
      *reply.mutable_dependencies() = dependencies_of(entry, lookup.command(), invocation);
    *reply.mutable_hit() = std::move(*hit);
  } else {
    reply.set_note("miss: " + hit.refusal().text());
    reply.mutable_miss()->set_key(key.raw());
    reply.mutable_miss()->set_reason(static_cast<uint32_t>(hit.refusal().reason));
    reply.mutable_miss()->set_detail(hit.refusal().detail);
    if (lookup.holds_lease())
      parts_.chronicle.note_running(key.raw(), event_of(pb::Event::RUNNING, lookup.command(), &invocation));
  }
  return reply;
}

Result<pb::Hit> Pipeline::find(const Digest& key, const pb::Lookup& lookup) {
  if (lookup.has_undelivered()) return Refusal{Reason::Undelivered};
  if (lookup.recache()) return Refusal{Reason::Recache};
  const pb::Manifest manifest = parts_.store.manifest(key);
  if (manifest.had_wrong_hit()) return Refusal{Reason::WrongHit};
  std::optional<Refusal> nearest;  // Why the most recently used entry does not fit.
  for (const std::string& raw_id : manifest.entries()) {
    const Digest id = Digest::from_raw(raw_id);
    google::protobuf::Arena arena;
    pb::Entry& entry = *google::protobuf::Arena::CreateMessage<pb::Entry>(&arena);
    std::optional<Refusal> change = parts_.store.read_entry(id, entry)
                                        ? checker_.find_change(entry.inputs(), lookup)
                                        : Refusal{Reason::Evicted};
    if (!change && !parts_.store.has_outputs(entry.outputs())) change = Refusal{Reason::Evicted};
    if (!change) {
      parts_.store.note_hit(key, id, entry.outputs());
      pb::Hit hit;
      hit.set_blob_directory(parts_.store.blob_directory());
      hit.set_entry(raw_id);
      hit.set_key(key.raw());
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
    parts_.costs.estimate(*plan);
    *reply.mutable_plan() = std::move(*plan);
  } else {
    reply.set_note(plan.refusal().detail);
  }
  return reply;
}

}  // namespace kiln
