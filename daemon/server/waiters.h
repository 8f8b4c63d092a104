#pragma once

#include <set>

#include "daemon/report/event_log.h"
#include "daemon/server/connection.h"

namespace kiln {

// The connections that wait for a long answer or hold a lease. Both end when the launcher closes its
// connection.
class Waiters {
 public:
  Waiters(Strand strand, EventLog& event_log);

  // These three are for any thread.
  // Tells the launcher that its answer may take long, and then calls `next` on the strand.
  void keep_waiting(const SharedConnection& connection, std::function<void()> next);
  void lend_slot(const SharedConnection& connection);
  void lend_spare_memory(const SharedConnection& connection);

  // The rest is for the strand.
  void lend_key(const SharedConnection& connection, const std::string& key, std::function<void()> on_grant);
  // A build under Ctrl-Z must not hold up the others.
  void release_suspended();
  // Other programs need the memory more than a paused tool does.
  void recall_memory_if_short();
  void cancel_all();
  size_t size() const { return watched_.size(); }
  size_t paused_tools() const { return scheduler_.spare_count(); }

 private:
  void watch(const SharedConnection& connection);
  bool lend(LauncherConnection& connection, const pb::Lease& lease, std::function<void()> on_grant);
  bool holds_lease(const LauncherConnection& connection) const;
  void release(const LauncherConnection& connection);

  const Strand strand_;
  EventLog& event_log_;
  const size_t max_leases_;
  Scheduler scheduler_;
  std::set<SharedConnection> watched_;
};

}  // namespace kiln
