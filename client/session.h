#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "client/outage.h"
#include "client/traced_run.h"
#include "common/daemon_client.h"

namespace kiln {

// With workers at hand, what they could run gets only the spare part of the pool. The rest feeds them.
enum class SlotClass { Ordinary, Spare, SpareNow };

// Goes before every step.
pb::Demand feeding_demand();

// One launcher's dealings with the daemon, from any thread. After the first fault, which it
// announces, every call returns nothing at once.
class Session {
 public:
  struct Found {
    pb::Reply reply;  // A hit's files have been written.
    Handle lease;     // On a miss, others with the same key wait while this is open.
  };

  Session(const Settings& settings, const Environment& environment, const CommandLine& compiler)
      : settings_(settings),
        environment_(environment),
        compiler_(compiler),
        daemon_(settings),
        outage_(environment, settings.dir) {}

  const Settings& settings() const { return settings_; }
  void ask_for_inputs() { wants_inputs_ = true; }
  std::optional<pb::Reply> ask(pb::Request& request);
  // Waits for an identical compile in flight, unless the caller would not produce the result anyway.
  std::optional<Found> find(const pb::Command& command, const std::atomic<bool>& cancelled,
                            bool will_produce = true);
  // Counts nothing, and writes no file. With `as_miss`, it ignores what is stored.
  std::optional<pb::Reply> peek(const pb::Command& command, bool as_miss = false);
  Handle wait_for_slot(const pb::Demand& demand, const std::atomic<bool>& cancelled, SlotClass slot_class);
  // The last reply, or an empty one if `is_cancelled` came first.
  pb::Reply dispatch(pb::Dispatch dispatch, const std::function<bool()>& is_cancelled,
                     const std::function<void(bool)>& on_lateness);
  std::optional<pb::Reply> report(pb::Report report);

  void announce_once(std::string_view subject, std::string_view message) const;
  void log(const std::string& outcome) const;

 private:
  pb::Request lookup_request(const pb::Command& command) const;
  std::optional<pb::Reply> look_up(pb::Request& request, const std::atomic<bool>& cancelled);
  // These wait for as long as the daemon stays responsive.
  std::optional<pb::Reply> ask_patiently(const pb::Request& request,
                                         const std::function<bool()>& is_cancelled,
                                         const std::function<void(bool)>& on_lateness = {});
  Handle lease(const pb::Lease& lease, const std::atomic<bool>& cancelled);
  void give_up(const std::exception& error);

  const Settings& settings_;
  const Environment& environment_;
  const CommandLine& compiler_;
  DaemonClient daemon_;
  std::mutex mutex_;
  Outage outage_;
  std::optional<pb::Lease::Slot> pool_;
  std::atomic<bool> given_up_ = false;
  bool wants_inputs_ = false;
};

}  // namespace kiln
