#pragma once

#include <functional>

#include "common/local_socket.h"
#include "common/settings.h"
#include "proto/local.pb.h"

namespace kiln {

// What the daemon needs to know of the farm.
pb::FarmSettings farm_settings(const Settings& settings, const Environment& environment);

// All calls throw, with the cause in words, if the daemon cannot help.
class DaemonClient {
 public:
  explicit DaemonClient(const Settings& settings);

  // Starts a daemon if there is none, or if the running one is of an earlier release.
  pb::Reply ask(pb::Request& request, int64_t timeout_ns) const;
  // Waits for as long as the daemon stays responsive, and hands over replies until `take` returns true.
  // Returns the connection, which a lease lasts as long as. Invalid if `is_cancelled` first.
  Handle converse(const pb::Request& request, int64_t timeout_ns, const std::function<bool()>& is_cancelled,
                  const std::function<bool(pb::Reply)>& take) const;
  bool is_running(int64_t timeout_ns) const { return static_cast<bool>(endpoint_.connect(timeout_ns)); }
  // Returns once the daemon has exited. False if none was running.
  bool stop(int64_t timeout_ns) const;

 private:
  LocalConnection connect_or_start(int64_t timeout_ns) const;

  std::string cache_directory_;
  uint64_t idle_timeout_s_;
  uint64_t http_port_;
  Endpoint endpoint_;
};

}  // namespace kiln
