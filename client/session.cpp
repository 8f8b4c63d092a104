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
  return static_cast<int64_t>(bytes) / kSlowestStoreBytesPerSecond * kSecondNs;
}

}  // namespace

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

void Session::give_up(const std::exception& error) {
  if (given_up_.exchange(true)) return;
  const std::lock_guard lock(mutex_);
  outage_.announce(std::string("compiling without the cache: ") + error.what());
  log(std::string("fallback: ") + error.what());
}

std::optional<Session::Found> Session::find(const pb::Command& command, const std::atomic<bool>& cancelled,
                                            bool will_produce) {
  pb::Request request;
  pb::Lookup& lookup = *request.mutable_lookup();
  *lookup.mutable_command() = command;
  lookup.set_recache(settings_.recache);
  lookup.set_ignore_source_times(settings_.ignore_source_times);
  std::optional<pb::Reply> reply = look_up(request);
  Handle held;
  if (reply && reply->has_miss() && will_produce) {
    pb::Lease wanted;
    wanted.set_key(reply->miss().key());
    held = lease(wanted, cancelled);
    if (!lookup.has_undelivered()) reply = look_up(request);
  }
  if (!reply) return std::nullopt;
  return Found{std::move(*reply), std::move(held)};
}

std::optional<pb::Reply> Session::look_up(pb::Request& request) {
  std::optional<pb::Reply> reply = ask(request);
  if (!reply || !reply->has_hit()) return reply;
  try {
    deliver(reply->hit(), Roots(request.lookup().command().roots()));
    return reply;
  } catch (const std::exception& error) {
    log(std::string("undelivered: ") + error.what());
  }
  *request.mutable_lookup()->mutable_undelivered() = reply->hit().outputs();
  return ask(request);
}

Handle Session::wait_for_slot(const pb::Demand& demand, const std::atomic<bool>& cancelled) {
  pb::Lease wanted;
  {
    const std::lock_guard lock(mutex_);
    if (!pool_) {
      const MachineLimits machine = machine_limits();
      pool_.emplace().set_jobs(settings_.jobs.value_or(machine.cores));
      // The rest is for the build tool, the linker and the page cache.
      pool_->set_memory(settings_.max_memory.value_or(machine.memory / 5 * 4));
    }
    *wanted.mutable_slot() = *pool_;
  }
  *wanted.mutable_slot()->mutable_demand() = demand;
  return lease(wanted, cancelled);
}

Handle Session::lease(const pb::Lease& lease, const std::atomic<bool>& cancelled) {
  try {
    if (!given_up_) return daemon_.lease(lease, kTimeoutNs, cancelled);
  } catch (const std::exception& error) {
    give_up(error);
  }
  return {};
}

std::optional<pb::Reply> Session::report(pb::Report report) {
  pb::Request request;
  report.set_max_size(settings_.max_size);
  *request.mutable_report() = std::move(report);
  std::optional<pb::Reply> reply = ask(request);
  if (reply && !reply->problem().empty()) announce_once("store " + settings_.dir, reply->problem());
  return reply;
}

void Session::announce_once(std::string_view subject, std::string_view message) const {
  Outage(environment_, subject).announce(message);
}

void Session::log(const std::string& outcome) const {
  if (settings_.log.empty()) return;
  const std::time_t now = std::time(nullptr);
  std::tm fields{};
  std::array<char, 32> time{};
  std::strftime(time.data(), time.size(), "%FT%TZ ", gmtime_r(&now, &fields));
  std::string line = time.data() + outcome + " |";
  for (const std::string& argument : compiler_.arguments) line += ' ' + argument;
  std::ranges::replace(line, '\n', ' ');
  if (!append_to_file(settings_.log, line + '\n'))
    announce_once("log " + settings_.log, "cannot write the log " + settings_.log);
}

pb::Report report_of(const pb::Command& command, const pb::Miss& miss, const TracedRun& run, AccessLog& log) {
  pb::Report report;
  *report.mutable_command() = command;
  *report.mutable_miss() = miss;
  report.set_failed(run.failed());
  report.set_compile_us(run.duration_us);
  report.set_peak_bytes(run.peak_bytes);
  if (!run.failed()) {
    *report.mutable_trace() = log.take();
    *report.mutable_text() = run.text;
    report.set_text_overflowed(run.text_overflowed);
  }
  return report;
}

}  // namespace kiln
