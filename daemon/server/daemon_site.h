#pragma once

#include <functional>
#include <memory>

#include "daemon/report/builds.h"
#include "proto/local.pb.h"

namespace kiln {

// Called from any thread.
struct DaemonFacts {
  std::function<pb::Statistics()> statistics;
  std::function<uint64_t()> revision;  // Changes whenever events() would.
  std::function<Events()> events;      // The whole journal, read from the disk.
  std::function<Events()> running;
};

// A daemon's dashboard and /metrics, on loopback.
class DaemonSite {
 public:
  explicit DaemonSite(DaemonFacts facts);
  ~DaemonSite();

  // Starts serving unless it is already, and returns the dashboard's address. Port 0 is any. Throws.
  std::string open(uint16_t port);
  // Whether someone has the dashboard open, so that the daemon should not exit as idle.
  bool is_watched() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace kiln
