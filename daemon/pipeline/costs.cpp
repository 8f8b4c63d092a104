#include "daemon/pipeline/costs.h"

#include "common/base/path_map.h"
#include "common/base/text.h"
#include "common/os/log.h"
#include "daemon/compilers/registry/drivers.h"
#include "daemon/model/key.h"

namespace kiln {
namespace {

constexpr uint64_t kSecondUs = 1'000'000;

Digest tool_key(std::string_view tool) { return digest_of("history of " + std::string(tool)); }

std::string_view tool_of(const pb::Command& command) {
  return command.has_step() ? std::string_view(command.step().tool()) : base_name(command.compiler());
}

// All zeros for a step that has no history, such as a fingerprint run.
Digest history_key_of(const pb::Step& step) {
  return step.history_key().empty() ? Digest() : Digest::from_raw(step.history_key());
}

Digest history_key_of(const ParsedCommand& parsed) {
  const pb::Command& command = parsed.command;
  if (command.has_step()) return history_key_of(command.step());
  return digest_of(
      "history of " +
      PathMap(command.roots()).to_portable(absolute_path(command.directory(), parsed.invocation.source)));
}

std::string cutoff_arguments(const pb::Step& step) {
  KeyBuilder key;
  for (const std::string& part : step.cutoff().from_ir().key_parts()) key.add("part", part);
  return key.finish().raw();
}

}  // namespace

Digest cutoff_mark(const pb::Step& step) {
  return digest_of("cut-off " + step.history_key() + cutoff_arguments(step));
}

pb::Demand Costs::demand(const ParsedCommand& parsed) const {
  // A step's depends on those that wait for it, so it comes with the plan.
  if (parsed.command.has_step()) return parsed.command.step().demand();
  return demand(history_key_of(parsed), tool_of(parsed.command), parsed.traits);
}

uint64_t Costs::known_duration_us(const ParsedCommand& parsed) const {
  return store_.history(history_key_of(parsed)).duration_us();
}

pb::Demand Costs::demand(const Digest& history_key, std::string_view tool, const StepTraits& traits) const {
  const pb::History own = store_.history(history_key);
  const uint64_t peak =
      own.peak_bytes() != 0 ? own.peak_bytes() : store_.history(tool_key(tool)).peak_bytes();
  pb::Demand demand;
  demand.set_memory(peak != 0 ? peak + peak / 10 : traits.usual_memory);
  demand.set_priority(own.duration_us() != 0 ? own.duration_us() : traits.usual_duration_us);
  return demand;
}

void Costs::estimate(pb::Plan& plan, const pb::Command& command) const {
  std::vector<uint64_t> chain_after(plan.steps_size());
  for (int index = plan.steps_size() - 1; index >= 0; --index) {
    pb::Step& step = *plan.mutable_steps(index);
    pb::Demand& wanted = *step.mutable_demand() =
        demand(history_key_of(step), step.tool(), traits_of(command, step.tool()));
    wanted.set_priority(wanted.priority() + chain_after[index]);
    for (const auto* earlier : {&step.after(), &step.after_early_outputs()}) {
      for (const uint32_t needed : *earlier)
        chain_after[needed] = std::max(chain_after[needed], wanted.priority());
    }
    if (step.has_cutoff()) *step.mutable_cutoff()->mutable_fingerprint()->mutable_demand() = wanted;
  }
}

bool Costs::is_fingerprint_promising(const pb::Step& step) const {
  if (!step.has_cutoff()) return false;
  const pb::History history = store_.history(history_key_of(step));
  // Someone who keeps editing a slow kernel should not pay for its front end twice each time.
  const bool is_futile = history.new_irs_in_a_row() >= 4 && history.fingerprint_us() > 3 * kSecondUs;
  return contains(history.cutoff_arguments(), cutoff_arguments(step)) && !is_futile;
}

void Costs::learn(const ParsedCommand& parsed, const pb::Report& report) {
  const Digest history_key = history_key_of(parsed);
  if (history_key == Digest()) return;
  const std::string_view tool = tool_of(parsed.command);
  pb::History history = store_.history(history_key);
  // A run that failed may have been on its way to more.
  history.set_peak_bytes(std::max(report.peak_bytes(), report.failed() ? history.peak_bytes() : 0));
  if (!report.failed()) history.set_duration_us(report.compile_us());
  if (report.fingerprint_us() != 0) history.set_fingerprint_us(report.fingerprint_us());
  store_.put_history(history_key, history);

  // A source never seen before is expected to be like the tool's larger recent ones.
  pb::History recent = store_.history(tool_key(tool));
  recent.set_peak_bytes(std::max(report.peak_bytes(), recent.peak_bytes() / 10 * 9));
  store_.put_history(tool_key(tool), recent);
}

void Costs::learn_of_ir(const pb::Step& step, bool is_new) {
  constexpr int kMaxArgumentSets = 8;  // Such as a debug and a release build.
  pb::History history = store_.history(history_key_of(step));
  history.set_new_irs_in_a_row(is_new ? history.new_irs_in_a_row() + 1 : 0);
  auto& known = *history.mutable_cutoff_arguments();
  if (const std::string arguments = cutoff_arguments(step); !contains(known, arguments))
    *known.Add() = arguments;
  if (known.size() > kMaxArgumentSets) known.erase(known.begin());
  store_.put_history(history_key_of(step), history);
}

void Costs::learn_of_cutoff(const pb::Step& step) {
  pb::History history = store_.history(history_key_of(step));
  if (history.new_irs_in_a_row() == 0) return;
  history.set_new_irs_in_a_row(0);
  log_failure_of("save a step's history", [&] { store_.put_history(history_key_of(step), history); });
}

}  // namespace kiln
