#include "daemon/report/statistics.h"

#include <utility>

namespace kiln {
namespace {

// Stops at 0, since the counters may have been zeroed between a hit and its taking back.
uint64_t plus(uint64_t counter, int64_t amount) {
  return std::max<int64_t>(0, static_cast<int64_t>(counter) + amount);
}

void count_reason(pb::Counters& counters, Reason reason) {
  if (reason != Reason::None) ++(*counters.mutable_reasons())[static_cast<uint32_t>(reason)];
}

}  // namespace

template <typename Change>
void Statistics::update(const Change& change) {
  const std::lock_guard lock(mutex_);
  change();
  unsaved_ = true;
}

void Statistics::count_hit(const pb::Outputs& outputs, bool is_step, int64_t count) {
  update([&] {
    if (!is_step) counters_.set_hit(plus(counters_.hit(), count));
    counters_.set_saved_us(plus(counters_.saved_us(), count * static_cast<int64_t>(outputs.compile_us())));
    for (const std::string& tool : outputs.steps()) {
      pb::StepCounters& step = (*counters_.mutable_steps())[tool];
      step.set_hit(plus(step.hit(), count));
    }
  });
}

void Statistics::count_miss(Reason why, Reason why_not_stored) {
  update([&] {
    counters_.set_miss(counters_.miss() + 1);
    count_reason(counters_, why);
    count_reason(counters_, why_not_stored);
  });
}

void Statistics::count_runs(const Strings& tools, bool on_workers) {
  update([&] {
    for (const std::string& tool : tools) {
      pb::StepCounters& step = (*counters_.mutable_steps())[tool];
      on_workers ? step.set_remote(step.remote() + 1) : step.set_local(step.local() + 1);
    }
  });
}

void Statistics::count_farm_hit(bool is_step) {
  update([&] {
    pb::FarmCounters& farm = *counters_.mutable_farm();
    is_step ? farm.set_step_hit(farm.step_hit() + 1) : farm.set_hit(farm.hit() + 1);
  });
}

void Statistics::count_farm_traffic(const pb::FarmCounters& more) {
  if (more.ByteSizeLong() == 0) return;
  update([&] {
    pb::FarmCounters& farm = *counters_.mutable_farm();
    farm.set_uploaded(farm.uploaded() + more.uploaded());
    farm.set_bytes_sent(farm.bytes_sent() + more.bytes_sent());
    farm.set_bytes_received(farm.bytes_received() + more.bytes_received());
    farm.set_faults(farm.faults() + more.faults());
  });
}

void Statistics::count_bypass(Reason why) {
  update([&] {
    counters_.set_bypass(counters_.bypass() + 1);
    count_reason(counters_, why);
  });
}

void Statistics::count_failure() {
  update([&] { counters_.set_failed(counters_.failed() + 1); });
}

void Statistics::zero() {
  update([&] { counters_.Clear(); });
}

pb::Counters Statistics::snapshot() {
  const std::lock_guard lock(mutex_);
  return counters_;
}

std::optional<pb::Counters> Statistics::take_unsaved() {
  const std::lock_guard lock(mutex_);
  return std::exchange(unsaved_, false) ? std::optional(counters_) : std::nullopt;
}

}  // namespace kiln
