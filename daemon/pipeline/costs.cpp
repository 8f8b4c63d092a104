#include "daemon/pipeline/costs.h"

#include "common/text.h"
#include "daemon/model/key.h"
#include "daemon/store/attempt.h"

namespace kiln {
namespace {

constexpr uint64_t kSecondUs = 1'000'000;

Digest tool_key(std::string_view tool) { return digest_of("history of " + std::string(tool)); }

// Only the proportions matter.
uint64_t usual_duration_us(std::string_view tool) {
  return tool == "cicc"                                ? 4 * kSecondUs
         : tool == "preprocess" || tool == "fatbinary" ? kSecondUs / 4
                                                       : kSecondUs;
}

uint64_t usual_memory(std::string_view tool) { return tool == "preprocess" ? 200'000'000 : 1'000'000'000; }

std::string cutoff_arguments(const pb::Step& step) {
  KeyBuilder key;
  for (const std::string& part : step.cutoff().from_ir().key_parts()) key.add("part", part);
  return key.finish().raw();
}

}  // namespace

Digest cutoff_mark(const pb::Step& step) {
  return digest_of("cut-off " + step.history_key() + cutoff_arguments(step));
}

pb::Demand Costs::demand(const Digest& history_key, std::string_view tool) const {
  const pb::History own = store_.history(history_key);
  const uint64_t peak =
      own.peak_bytes() != 0 ? own.peak_bytes() : store_.history(tool_key(tool)).peak_bytes();
  pb::Demand demand;
  demand.set_memory(peak != 0 ? peak + peak / 10 : usual_memory(tool));
  demand.set_priority(own.duration_us() != 0 ? own.duration_us() : usual_duration_us(tool));
  return demand;
}

void Costs::estimate(pb::Plan& plan) const {
  std::vector<uint64_t> chain_after(plan.steps_size());
  for (int index = plan.steps_size() - 1; index >= 0; --index) {
    pb::Step& step = *plan.mutable_steps(index);
    pb::Demand& wanted = *step.mutable_demand() = demand(Digest::from_raw(step.history_key()), step.tool());
    wanted.set_priority(wanted.priority() + chain_after[index]);
    for (const uint32_t needed : step.after())
      chain_after[needed] = std::max(chain_after[needed], wanted.priority());
    if (step.has_cutoff()) *step.mutable_cutoff()->mutable_fingerprint()->mutable_demand() = wanted;
  }
}

bool Costs::is_fingerprint_promising(const pb::Step& step) const {
  if (!step.has_cutoff()) return false;
  const pb::History history = store_.history(Digest::from_raw(step.history_key()));
  // Someone who keeps editing a slow kernel should not pay for its front end twice each time.
  const bool is_futile = history.new_irs_in_a_row() >= 4 && history.fingerprint_us() > 3 * kSecondUs;
  return contains(history.cutoff_arguments(), cutoff_arguments(step)) && !is_futile;
}

void Costs::learn(const Digest& history_key, std::string_view tool, const pb::Report& report,
                  std::optional<bool> ir_is_new) {
  constexpr int kMaxArgumentSets = 8;  // Such as a debug and a release build.
  pb::History history = store_.history(history_key);
  // A run that failed may have been on its way to more.
  history.set_peak_bytes(std::max(report.peak_bytes(), report.failed() ? history.peak_bytes() : 0));
  if (!report.failed()) history.set_duration_us(report.compile_us());
  if (report.fingerprint_us() != 0) history.set_fingerprint_us(report.fingerprint_us());
  if (ir_is_new) {
    history.set_new_irs_in_a_row(*ir_is_new ? history.new_irs_in_a_row() + 1 : 0);
    auto& known = *history.mutable_cutoff_arguments();
    if (const std::string arguments = cutoff_arguments(report.command().step()); !contains(known, arguments))
      *known.Add() = arguments;
    if (known.size() > kMaxArgumentSets) known.erase(known.begin());
  }
  store_.put_history(history_key, history);

  // A source never seen before is expected to be like the tool's larger recent ones.
  pb::History recent = store_.history(tool_key(tool));
  recent.set_peak_bytes(std::max(report.peak_bytes(), recent.peak_bytes() / 10 * 9));
  store_.put_history(tool_key(tool), recent);
}

void Costs::learn_of_cutoff(const Digest& history_key) {
  pb::History history = store_.history(history_key);
  if (history.new_irs_in_a_row() == 0) return;
  history.set_new_irs_in_a_row(0);
  attempt([&] { store_.put_history(history_key, history); });
}

}  // namespace kiln
