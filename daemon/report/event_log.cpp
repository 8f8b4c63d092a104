#include "daemon/report/event_log.h"

#include <utility>

#include "daemon/report/statistics.h"

namespace kiln {

void EventLog::add(const pb::Event& event) {
  journal_.add(event);
  const std::lock_guard lock(mutex_);
  count_event(event, counters_);
  is_unsaved_ = true;
}

void EventLog::note_running(const std::string& key, pb::Event event) {
  constexpr size_t kMaxRunning = 10'000;
  const std::lock_guard lock(mutex_);
  if (running_.size() < kMaxRunning) running_[key] = std::move(event);
}

void EventLog::note_ended(const std::string& key) {
  const std::lock_guard lock(mutex_);
  running_.erase(key);
}

Events EventLog::running() {
  const std::lock_guard lock(mutex_);
  Events events;
  for (const auto& [key, event] : running_) events.push_back(event);
  return events;
}

pb::Counters EventLog::counters() {
  const std::lock_guard lock(mutex_);
  return counters_;
}

std::optional<pb::Counters> EventLog::take_unsaved() {
  const std::lock_guard lock(mutex_);
  return std::exchange(is_unsaved_, false) ? std::optional(counters_) : std::nullopt;
}

}  // namespace kiln
