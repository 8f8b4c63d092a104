#include "common/daemon_client.h"

#include <chrono>
#include <stdexcept>

#include "common/cache_format.h"
#include "common/process.h"
#include "common/release.h"

namespace kiln {
namespace {

// A daemon may be exiting just now: idle, stopped, killed, or making way for this release.
constexpr int kAttempts = 3;
constexpr const char* kKeepsClosing = "the daemon keeps closing the connection";

std::optional<std::string> round_trip(const LocalConnection& connection, std::string_view message) {
  return connection.send_message(message) ? connection.receive_message() : std::nullopt;
}

}  // namespace

pb::FarmSettings farm_settings(const Settings& settings, const Environment& environment) {
  pb::FarmSettings farm;
  farm.set_url(settings.remote);
  farm.set_token(settings.remote_token);
  farm.set_token_file(settings.remote_token_file);
  farm.set_ca_file(settings.remote_ca);
  farm.set_certificate_file(settings.remote_cert);
  farm.set_key_file(settings.remote_key);
  farm.set_allow_insecure(settings.remote_allow_insecure);
  farm.set_read_only(settings.remote_read_only);
  farm.set_execute(settings.remote_execute);
  farm.set_send_toolchain(settings.send_toolchain);
  farm.set_timeout_ms(settings.remote_timeout_ms);
  farm.mutable_platform()->Add(settings.remote_platform.begin(), settings.remote_platform.end());
  for (const std::string_view assignment : environment.assignments()) {
    if (assignment.starts_with("AWS_") && settings.remote.starts_with("s3:"))
      farm.add_aws_variables(std::string(assignment));
  }
  std::sort(farm.mutable_aws_variables()->begin(), farm.mutable_aws_variables()->end());
  return farm;
}

DaemonClient::DaemonClient(const Settings& settings)
    : cache_directory_(settings.dir),
      idle_timeout_s_(settings.idle_timeout),
      http_port_(settings.http_port),
      endpoint_(settings.dir) {}

pb::Reply DaemonClient::ask(pb::Request& request, int64_t timeout_ns) const {
  *request.mutable_release() = own_release();
  const std::string message = request.SerializeAsString();
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const std::optional<std::string> answer = round_trip(connect_or_start(timeout_ns), message);
    pb::Reply reply;
    if (!answer || !reply.ParseFromString(*answer) || reply.has_retiring()) continue;
    if (reply.has_error()) throw std::runtime_error(reply.error());
    return reply;
  }
  throw std::runtime_error(kKeepsClosing);
}

Handle DaemonClient::converse(const pb::Request& request, int64_t timeout_ns,
                              const std::function<bool()>& is_cancelled,
                              const std::function<bool(pb::Reply)>& take) const {
  constexpr int64_t kLookNs = kSecondNs / 20;
  const int64_t looks_per_ping = std::max<int64_t>(1, timeout_ns / kLookNs);
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    LocalConnection connection = connect_or_start(timeout_ns);
    for (bool is_open = connection.send_message(request.SerializeAsString()); is_open;) {
      for (int64_t look = 1; !connection.wait_for_message(kLookNs); ++look) {
        if (is_cancelled()) return {};
        if (look % looks_per_ping != 0) continue;
        pb::Request ping;
        ping.set_control(pb::PING);
        ask(ping, timeout_ns);
      }
      const std::optional<std::string> answer = connection.receive_message();
      pb::Reply reply;
      is_open = answer && reply.ParseFromString(*answer);
      if (reply.has_error()) throw std::runtime_error(reply.error());
      if (is_open && take(std::move(reply))) return connection.take_handle();
    }
  }
  throw std::runtime_error(kKeepsClosing);
}

bool DaemonClient::stop(int64_t timeout_ns) const {
  const LocalConnection connection = endpoint_.connect(timeout_ns);
  if (!connection) return false;
  pb::Request request;
  request.set_control(pb::STOP);
  round_trip(connection, request.SerializeAsString());
  // A build in progress may start the next daemon before this process sees the lock free.
  constexpr int64_t kStepNs = kSecondNs / 10;
  for (int64_t waited = 0; waited < timeout_ns; waited += kStepNs) {
    if (lock_within(endpoint_.daemon_lock_path(), kStepNs) || is_running(timeout_ns)) return true;
  }
  throw std::runtime_error("the daemon did not exit in time");
}

LocalConnection DaemonClient::connect_or_start(int64_t timeout_ns) const {
  if (LocalConnection connection = endpoint_.connect(timeout_ns)) return connection;
  refuse_other_format(cache_directory_);  // Not even a socket goes into a later release's directory.
  endpoint_.prepare();
  // Of the many launchers that a build starts at once, one starts the daemon.
  constexpr int64_t kLookNs = kSecondNs / 50;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::nanoseconds(timeout_ns);
  Handle turn;
  do {
    turn = lock_within(endpoint_.start_lock_path(), kLookNs);
    if (LocalConnection connection = endpoint_.connect(timeout_ns)) return connection;
  } while (!turn && std::chrono::steady_clock::now() < deadline);
  if (!turn) throw std::runtime_error("the daemon did not start in time");
  const std::string program = daemon_executable();
  start_detached({program,
                  {program, "serve", "--dir", cache_directory_, "--idle", std::to_string(idle_timeout_s_),
                   "--http-port", std::to_string(http_port_)}},
                 timeout_ns);
  if (LocalConnection connection = endpoint_.connect(timeout_ns)) return connection;
  throw std::runtime_error("the daemon ended right after it started");
}

}  // namespace kiln
