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
  loans_.erase(id);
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

std::optional<Scheduler::Id> Scheduler::lend_spare(const pb::Lease::Slot& wanted,
                                                   std::function<void()> on_recall) {
  constexpr size_t kMaxLoans = 16;
  const uint64_t memory = wanted.demand().memory();
  const uint64_t pool = wanted.memory() == 0 ? UINT64_MAX : wanted.memory();
  const uint64_t spare = std::min(pool / 2, pool - std::min(pool, reserved_memory_));
  // Steps that run ahead wait with no priority. Any other shows that this is a build, and no edit.
  const bool is_busy = !waiting_for_slot_.empty() && ~waiting_for_slot_.begin()->first != 0;
  if (is_busy || memory > spare) return std::nullopt;
  while (loans_.size() >= kMaxLoans || lent_memory() > spare - memory) recall_spare();
  loans_[++last_id_] = {memory, std::move(on_recall)};
  return last_id_;
}

bool Scheduler::recall_spare() {
  if (loans_.empty()) return false;
  loans_.extract(loans_.begin()).mapped().recall();
  return true;
}

uint64_t Scheduler::lent_memory() const {
  uint64_t total = 0;
  for (const auto& [id, loan] : loans_) total += loan.memory;
  return total;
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
    while (slot.memory() != 0 && reserved_memory_ + lent_memory() > slot.memory() && recall_spare()) {
    }
    grant(id);
  }
}

}  // namespace kiln
