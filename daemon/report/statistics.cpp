#include "daemon/report/statistics.h"

#include "daemon/report/builds.h"

namespace kiln {
namespace {

// Stops at 0, since the counters may have been zeroed between a hit and its taking back.
uint64_t plus(uint64_t counter, int64_t amount) {
  return std::max<int64_t>(0, static_cast<int64_t>(counter) + amount);
}

int64_t hits_in(const pb::Event& event) {
  if (event.outcome() == pb::Event::UNDELIVERED) return -1;
  return event.outcome() == pb::Event::HIT || event.outcome() == pb::Event::SHARED_HIT ? 1 : 0;
}

template <typename Counts>
void count_command(const pb::Event& event, Counts& counts) {
  counts.set_hit(plus(counts.hit(), hits_in(event)));
  counts.set_miss(counts.miss() + (is_miss(event) ? 1 : 0));
  counts.set_bypass(counts.bypass() + (event.outcome() == pb::Event::BYPASS ? 1 : 0));
  counts.set_failed(counts.failed() + (event.outcome() == pb::Event::FAILED ? 1 : 0));
}

void count_run(const pb::Event& event, pb::StepCounters& counts) {
  if (hits_in(event) != 0) return counts.set_hit(plus(counts.hit(), hits_in(event)));
  event.outcome() == pb::Event::REMOTE ? counts.set_remote(counts.remote() + 1)
                                       : counts.set_local(counts.local() + 1);
}

void count_traffic(const pb::FarmCounters& more, pb::FarmCounters& farm) {
  farm.set_uploaded(farm.uploaded() + more.uploaded());
  farm.set_bytes_sent(farm.bytes_sent() + more.bytes_sent());
  farm.set_bytes_received(farm.bytes_received() + more.bytes_received());
  farm.set_faults(farm.faults() + more.faults());
}

// A map's key has to be UTF-8, and a file's name need not be.
std::string as_key(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char letter) { return letter < ' ' || letter > '~'; }, '?');
  return name;
}

}  // namespace

int64_t saved_us_of(const pb::Event& event) {
  return hits_in(event) * static_cast<int64_t>(event.work_us()) + event.gain_us();
}

uint64_t net_saved_us(const pb::Counters& counters) {
  return counters.saved_us() - std::min(counters.saved_us(), counters.extra_us());
}

void count_event(const pb::Event& event, pb::Counters& counters) {
  if (event.outcome() == pb::Event::ZEROED) return counters.Clear();
  if (event.outcome() == pb::Event::TRAFFIC) return count_traffic(event.traffic(), *counters.mutable_farm());
  if (event.outcome() == pb::Event::CHECKED) {
    ++(*counters.mutable_checked_hits())[event.verdict()];
    return;
  }
  const int64_t extra_us = std::max<int64_t>(-event.gain_us(), 0);
  counters.set_saved_us(plus(counters.saved_us(), saved_us_of(event) + extra_us));
  counters.set_extra_us(plus(counters.extra_us(), extra_us));
  for (const std::string& tool : event.tools()) count_run(event, (*counters.mutable_steps())[tool]);
  for (const std::string& name : event.architectures())
    count_run(event, (*counters.mutable_architectures())[name]);
  if (event.outcome() == pb::Event::SHARED_HIT) {
    pb::FarmCounters& farm = *counters.mutable_farm();
    event.step().empty() ? farm.set_hit(farm.hit() + 1) : farm.set_step_hit(farm.step_hit() + 1);
  }
  if (!event.step().empty()) return;
  count_command(event, counters);
  count_command(event, (*counters.mutable_compilers())[as_key(event.compiler())]);
  for (const uint32_t reason : {event.reason(), event.unstored_reason()}) {
    if (reason != 0 && event.outcome() != pb::Event::FAILED) ++(*counters.mutable_reasons())[reason];
  }
}

}  // namespace kiln
