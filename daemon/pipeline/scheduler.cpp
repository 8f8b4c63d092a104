#include "daemon/pipeline/scheduler.h"

namespace kiln {

Scheduler::Id Scheduler::request(const pb::Lease& lease, std::function<void()> on_grant) {
  const Id id = ++last_id_;
  const Request& request = requests_[id] = {lease, std::move(on_grant)};
  if (lease.has_slot()) {
    waiting_for_slot_.insert(place_of(id, request));
    fill_slots();
  } else {
    std::deque<Id>& line = lines_by_key_[lease.key()];
    line.push_back(id);
    if (line.size() == 1) grant(id);
  }
  return id;
}

void Scheduler::release(Id id) {
  const auto node = requests_.extract(id);
  if (node.empty()) return;
  const Request& request = node.mapped();
  if (request.lease.has_slot()) {
    waiting_for_slot_.erase(place_of(id, request));
    if (request.granted) {
      --running_;
      reserved_memory_ -= request.lease.slot().demand().memory();
    }
    return fill_slots();
  }
  std::deque<Id>& line = lines_by_key_[request.lease.key()];
  std::erase(line, id);
  if (line.empty()) {
    lines_by_key_.erase(request.lease.key());
  } else if (request.granted) {
    grant(line.front());
  }
}

bool Scheduler::is_granted(Id id) const {
  const auto found = requests_.find(id);
  return found != requests_.end() && found->second.granted;
}

void Scheduler::grant(Id id) {
  Request& request = requests_.at(id);
  request.granted = true;
  request.grant();
}

// Nothing overtakes a step that waits for memory, or it might wait for ever. One step always runs.
void Scheduler::fill_slots() {
  while (!waiting_for_slot_.empty()) {
    const Id id = waiting_for_slot_.begin()->second;
    const pb::Lease::Slot& slot = requests_.at(id).lease.slot();
    const bool has_memory = slot.memory() == 0 || reserved_memory_ + slot.demand().memory() <= slot.memory();
    if (running_ > 0 && (running_ >= slot.jobs() || !has_memory)) return;
    waiting_for_slot_.erase(waiting_for_slot_.begin());
    ++running_;
    reserved_memory_ += slot.demand().memory();
    grant(id);
  }
}

}  // namespace kiln
