#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "proto/local.pb.h"

namespace kiln {

// Decides who may run: one producer for each key, and as many processes as the machine has room for.
// Not safe for several threads.
class Scheduler {
 public:
  using Id = uint64_t;

  // Calls `on_grant` now, or from a later call.
  Id request(const pb::Lease& lease, std::function<void()> on_grant);
  // Granted or not. Does nothing the second time.
  void release(Id id);
  bool is_granted(Id id) const;

  // Lends memory that no running process has reserved, unless one waits for a slot. Calls `on_recall` when it
  // takes the loan back, oldest first. release() ends it too.
  std::optional<Id> lend_spare(const pb::Lease::Slot& wanted, std::function<void()> on_recall);
  // False if nothing is lent.
  bool recall_spare();
  size_t spare_count() const { return loans_.size(); }
  size_t size() const { return requests_.size(); }

 private:
  struct Request {
    pb::Lease lease;
    std::function<void()> grant;
    bool granted = false;
  };
  struct Loan {
    uint64_t memory = 0;
    std::function<void()> recall;
  };
  // The highest priority sorts first, and among equals the earliest.
  using Place = std::pair<uint64_t, Id>;
  static Place place_of(Id id, const Request& request) {
    return {~request.lease.slot().demand().priority(), id};
  }

  void grant(Id id);
  void fill_slots();
  uint64_t lent_memory() const;

  Id last_id_ = 0;
  std::map<Id, Request> requests_;
  std::unordered_map<std::string, std::deque<Id>> lines_by_key_;
  std::set<Place> waiting_for_slot_;
  std::map<Id, Loan> loans_;
  uint32_t running_ = 0;
  uint64_t reserved_memory_ = 0;
};

}  // namespace kiln
