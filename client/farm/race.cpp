#include "client/farm/race.h"

#include <thread>

namespace kiln {

using namespace std::chrono_literals;

void Race::set_late(bool is_late) {
  is_late_ = is_late;
  if (is_late && !outcome_.valid()) outcome_ = std::async(std::launch::async, [this] { return run(); });
}

bool Race::is_over() const { return outcome_.valid() && outcome_.wait_for(0s) == std::future_status::ready; }

void Race::call_off() {
  is_called_off_ = true;
  outcome_ = {};  // Waits.
}

std::optional<JobOutcome> Race::finish(const std::atomic<bool>& cancelled) {
  if (!outcome_.valid()) return std::nullopt;
  do {
    if (cancelled || !has_started_) is_called_off_ = true;
  } while (outcome_.wait_for(50ms) != std::future_status::ready);
  return outcome_.get();
}

std::optional<JobOutcome> Race::run() {
  for (; !is_called_off_; std::this_thread::sleep_for(50ms)) {
    const auto turn =
        is_late_ ? local_.wait_for_turn(job_.demand, is_called_off_, SlotClass::Spare) : std::nullopt;
    if (!turn || !is_late_) continue;
    has_started_ = true;
    AccessLog log;
    JobOutcome outcome{local_.run_now(job_, log, is_called_off_), log.take()};
    if (!is_called_off_) return outcome;
    // A compiler that is killed does not remove its temporary files.
    for (const pb::Access& access : outcome.trace.accesses()) {
      if (access.written() && !access.has_stamp()) remove_file(access.path());
    }
  }
  return std::nullopt;
}

}  // namespace kiln
