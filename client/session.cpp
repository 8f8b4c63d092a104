#include "client/session.h"

#include <array>
#include <ctime>

#include "client/deliver.h"
#include "common/machine_limits.h"

namespace kiln {
namespace {

constexpr int64_t kTimeoutNs = 5 * kSecondNs;
// So that a hung daemon does not cost every compile the full wait.
constexpr int64_t kOutageTimeoutNs = kSecondNs / 2;
constexpr int64_t kSlowestStoreBytesPerSecond = 10'000'000;

// Storing takes time in proportion to the files that the daemon must hash and compress.
int64_t storing_time_ns(const pb::Trace& trace) {
  uint64_t bytes = 0;
  for (const pb::Access& access : trace.accesses()) {
    if (access.written()) bytes += stamp_of(access.path()).value_or(Stamp{}).size;
    if (access.read()) bytes += access.stamp().size() / 10;
  }
  // Without accesses, the daemon has yet to find the inputs, a compiler's large files among them.
  if (!trace.started_programs().empty()) return 60 * kSecondNs;
  return static_cast<int64_t>(bytes) / kSlowestStoreBytesPerSecond * kSecondNs;
}

void pass_on_notices(const pb::Reply& reply) {
  for (const std::string& notice : reply.notices()) say(notice);
}

}  // namespace

pb::Demand feeding_demand() {
  pb::Demand demand;
  demand.set_memory(100'000'000);
  demand.set_priority(UINT64_MAX);
  return demand;
}

std::optional<pb::Reply> Session::ask(pb::Request& request) {
  if (given_up_) return std::nullopt;
  try {
    std::unique_lock lock(mutex_);
    const int64_t timeout = outage_.is_known() ? kOutageTimeoutNs : kTimeoutNs;
    lock.unlock();
    pb::Reply reply = daemon_.ask(
        request, timeout + (request.has_report() ? storing_time_ns(request.report().trace()) : 0));
    lock.lock();
    if (!given_up_) outage_.end();
    return reply;
  } catch (const std::exception& error) {
    give_up(error);
    return std::nullopt;
  }
}

std::optional<pb::Reply> Session::ask_patiently(const pb::Request& request,
                                                const std::function<bool()>& is_cancelled,
                                                const std::function<void(bool)>& on_lateness) {
  std::optional<pb::Reply> last;
  try {
    if (given_up_) return std::nullopt;
    daemon_.converse(request, kTimeoutNs, is_cancelled, [&](pb::Reply reply) {
      pass_on_notices(reply);
      if (reply.has_is_late()) {
        on_lateness(reply.is_late());
      } else {
        last = std::move(reply);
      }
      return last.has_value();
    });
  } catch (const std::exception& error) {
    give_up(error);
  }
  return last;
}

pb::Reply Session::dispatch(pb::Dispatch dispatch, const std::function<bool()>& is_cancelled,
                            const std::function<void(bool)>& on_lateness) {
  pb::Request request;
  *dispatch.mutable_farm() = farm_settings(settings_, environment_);
  dispatch.set_recache(settings_.recache);
  *request.mutable_dispatch() = std::move(dispatch);
  return ask_patiently(request, is_cancelled, on_lateness).value_or(pb::Reply());
}

void Session::give_up(const std::exception& error) {
  if (given_up_.exchange(true)) return;
  const std::lock_guard lock(mutex_);
  outage_.announce(std::string("compiling without the cache: ") + error.what());
  log(std::string("fallback: ") + error.what());
}

pb::Request Session::lookup_request(const pb::Command& command) const {
  pb::Request request;
  pb::Lookup& lookup = *request.mutable_lookup();
  *lookup.mutable_command() = command;
  lookup.set_recache(settings_.recache);
  lookup.set_ignore_source_times(settings_.ignore_source_times);
  lookup.set_wants_inputs(wants_inputs_);
  lookup.set_wants_prefix_maps(settings_.verify_hits > 0);
  return request;
}

std::optional<pb::Reply> Session::peek(const pb::Command& command, bool as_miss) {
  pb::Request request = lookup_request(command);
  request.mutable_lookup()->set_only_asks(true);
  if (as_miss) request.mutable_lookup()->set_recache(true);
  if (!settings_.remote.empty())
    *request.mutable_lookup()->mutable_farm() = farm_settings(settings_, environment_);
  return ask_patiently(request, [] { return false; });
}

std::optional<Session::Found> Session::find(const pb::Command& command, const std::atomic<bool>& cancelled,
                                            bool will_produce) {
  pb::Request request = lookup_request(command);
  pb::Lookup& lookup = *request.mutable_lookup();
  std::optional<pb::Reply> reply = look_up(request, cancelled);
  Handle held;
  if (reply && reply->has_miss()) {
    pb::Lease wanted;
    wanted.set_key(reply->miss().key());
    if (will_produce) held = lease(wanted, cancelled);
    lookup.set_holds_lease(static_cast<bool>(held));
    // Only now, so that of several identical compiles one asks the farm.
    if (!settings_.remote.empty()) *lookup.mutable_farm() = farm_settings(settings_, environment_);
    if (!lookup.has_undelivered() && (will_produce || lookup.has_farm())) reply = look_up(request, cancelled);
  }
  if (!reply) return std::nullopt;
  return Found{std::move(*reply), std::move(held)};
}

std::optional<pb::Reply> Session::look_up(pb::Request& request, const std::atomic<bool>& cancelled) {
  std::optional<pb::Reply> reply =
      request.lookup().has_farm() ? ask_patiently(request, [&] { return cancelled.load(); }) : ask(request);
  if (!reply || !reply->has_hit()) return reply;
  try {
    deliver(reply->hit(), Roots(request.lookup().command().roots()));
    return reply;
  } catch (const std::exception& error) {
    log(std::string("undelivered: ") + error.what());
  }
  *request.mutable_lookup()->mutable_undelivered() = reply->hit().outputs();
  request.mutable_lookup()->clear_farm();
  return ask(request);
}

Handle Session::wait_for_slot(const pb::Demand& demand, const std::atomic<bool>& cancelled,
                              SlotClass slot_class) {
  pb::Lease wanted;
  {
    const std::lock_guard lock(mutex_);
    if (!pool_) {
      const MachineLimits machine = machine_limits();
      pool_.emplace().set_jobs(settings_.jobs.value_or(0) == 0 ? machine.cores : *settings_.jobs);
      // The rest is for the build tool, the linker and the page cache.
      pool_->set_memory(settings_.max_memory.value_or(machine.memory / 5 * 4));
    }
    *wanted.mutable_slot() = *pool_;
  }
  pb::Lease::Slot& slot = *wanted.mutable_slot();
  *slot.mutable_demand() = demand;
  if (slot_class != SlotClass::Ordinary) {
    slot.set_jobs(slot.jobs() - (slot.jobs() + 3) / 4);
    slot.mutable_demand()->set_priority(0);
    slot.set_if_free(slot_class == SlotClass::SpareNow);
  }
  return lease(wanted, cancelled);
}

Handle Session::lease(const pb::Lease& lease, const std::atomic<bool>& cancelled) {
  pb::Request request;
  *request.mutable_lease() = lease;
  try {
    if (given_up_) return {};
    bool is_declined = false;
    Handle connection = daemon_.converse(
        request, kTimeoutNs, [&] { return cancelled.load(); },
        [&](const pb::Reply& reply) {
          is_declined = reply.has_declined();
          return true;
        });
    if (!is_declined) return connection;
  } catch (const std::exception& error) {
    give_up(error);
  }
  return {};
}

std::optional<pb::Reply> Session::report(pb::Report report) {
  pb::Request request;
  report.set_wants_inputs(wants_inputs_);
  report.set_max_size(settings_.max_size);
  if (!settings_.remote.empty()) *report.mutable_farm() = farm_settings(settings_, environment_);
  *request.mutable_report() = std::move(report);
  std::optional<pb::Reply> reply = ask(request);
  if (reply) pass_on_notices(*reply);
  if (reply && !reply->problem().empty()) announce_once("store " + settings_.dir, reply->problem());
  return reply;
}

void Session::announce_once(std::string_view subject, std::string_view message) const {
  Outage(environment_, subject).announce(message);
}

void Session::log(const std::string& outcome) const {
  if (settings_.log.empty()) return;
  static std::mutex for_gmtime;
  const std::lock_guard lock(for_gmtime);
  const std::time_t now = std::time(nullptr);
  std::array<char, 32> time{};
  std::strftime(time.data(), time.size(), "%Y-%m-%dT%H:%M:%SZ ", std::gmtime(&now));
  std::string line = time.data() + outcome + " |";
  for (const std::string& argument : compiler_.arguments) line += ' ' + argument;
  std::ranges::replace(line, '\n', ' ');
  if (!append_to_file(settings_.log, line + '\n'))
    announce_once("log " + settings_.log, "cannot write the log " + settings_.log);
}

}  // namespace kiln
