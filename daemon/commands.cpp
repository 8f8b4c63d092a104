#include "daemon/commands.h"

#include <fmt/core.h>

#include "common/daemon_client.h"
#include "common/process.h"
#include "daemon/report/summary.h"
#include "daemon/store/layout.h"

namespace kiln {
namespace {

constexpr int64_t kTimeoutNs = 15 * kSecondNs;
constexpr int64_t kClearTimeoutNs = 600 * kSecondNs;

Settings current_settings() { return load_settings(Environment::of_this_process(), own_directory()); }

pb::Statistics send(const Settings& settings, pb::Control control, int64_t timeout_ns = kTimeoutNs) {
  pb::Request request;
  request.set_control(control);
  return DaemonClient(settings).ask(request, timeout_ns).statistics();
}

}  // namespace

void show_statistics(bool as_json) {
  const Settings settings = current_settings();
  const pb::Statistics statistics = send(settings, pb::STATS);
  fmt::print("{}",
             as_json ? statistics_as_json(statistics, settings) : statistics_as_text(statistics, settings));
}

void zero_statistics() {
  send(current_settings(), pb::ZERO);
  fmt::print("Statistics zeroed.\n");
}

void clear_cache() {
  const Settings settings = current_settings();
  try {
    send(settings, pb::STATS);
  } catch (const std::exception&) {
    delete_idle_stores(settings.dir);  // Too damaged for a daemon to open.
  }
  send(settings, pb::CLEAR, kClearTimeoutNs);
  delete_idle_stores(settings.dir);
  fmt::print("Cleared {}.\n", settings.dir);
}

void show_settings() { fmt::print("{}", settings_as_text(current_settings())); }

void start_daemon() {
  const Settings settings = current_settings();
  send(settings, pb::STATS);
  fmt::print("The daemon for {} is running.\n", settings.dir);
}

void stop_daemon() {
  const DaemonClient daemon(current_settings());
  if (daemon.is_running(kTimeoutNs)) {
    pb::Request request;
    request.set_control(pb::FINISH_UPLOADS);
    daemon.converse(
        request, kTimeoutNs, [] { return false; },
        [](const pb::Reply& reply) {
          for (const std::string& notice : reply.notices()) say(notice);
          return true;
        });
  }
  const bool was_running = daemon.stop(kTimeoutNs);
  fmt::print("{}\n", was_running ? "The daemon has stopped." : "No daemon is running.");
}

}  // namespace kiln
