#pragma once

#include <list>
#include <map>
#include <thread>

#include "daemon/worker/bot/alarm.h"
#include "daemon/worker/bot/identity.h"
#include "daemon/worker/bot/link.h"
#include "daemon/worker/execute/executor.h"

namespace kiln {

using LeaseList = google::protobuf::RepeatedPtrField<bots::Lease>;

// The actions that the server has given this worker, each on a thread of its own. For one thread.
class Leases {
 public:
  // The alarm rings whenever an action ends.
  Leases(Executor& executor, Alarm& alarm) : executor_(executor), alarm_(alarm) {}

  // What to tell the server. A result stays in it until a reply has confirmed it.
  LeaseList report() const;
  // Starts the reply's new leases and cancels those that it drops. False if it changed nothing.
  bool follow(const LeaseList& reported, const LeaseList& reply, const std::shared_ptr<SchedulerLink>& link);
  // Ends the running actions with a status on which the server gives them to another worker.
  void hand_back();
  // For when the server has forgotten this worker.
  void drop_all();

  size_t count() const { return held_.size(); }
  bool is_any_running() const;

 private:
  struct Task {
    std::shared_ptr<SchedulerLink> link;
    bots::Lease completed;  // The thread's, until is_done.
    std::atomic<bool> is_done = false;
    std::jthread thread;
  };
  using Tasks = std::map<std::string, std::unique_ptr<Task>>;

  void start(const bots::Lease& lease, const std::shared_ptr<SchedulerLink>& link);
  void drop(const std::string& id);

  Executor& executor_;
  Alarm& alarm_;
  Tasks held_;
  // Joining one that is in the middle of a transfer would keep the server waiting.
  std::list<std::unique_ptr<Task>> dropped_;
  Strings cancellations_to_confirm_;
};

}  // namespace kiln
