#pragma once

#include <functional>
#include <memory>

#include "common/os/files.h"
#include "daemon/worker/sandbox/checked_command.h"
#include "daemon/worker/sandbox/process_census.h"

namespace kiln {

// On Linux, all that a sandbox sees, besides a /proc and a /dev of its own.
// Windows has no mounts, so there a sandbox spells a target as its source in the command's arguments.
struct SandboxView {
  struct Mount {
    std::string source;
    std::string target;
  };
  std::string root;
  std::vector<Mount> mounts;  // Read-only.
  std::string scratch;        // A directory for /dev/shm or for TMP. May be empty on Linux.
};

struct ActionLimits {
  std::chrono::milliseconds time{};
  uint64_t memory = 0;
  int64_t written_bytes = 0;
};

// One running command, with all that it starts. It dies with the worker.
class Sandbox {
 public:
  Sandbox() = default;
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  // Waits until every process is gone, which takes the kernel some milliseconds.
  virtual ~Sandbox() = default;

  // Gathers what is printed. True once the command has ended. Throws if it prints too much.
  virtual bool wait(std::chrono::milliseconds limit) = 0;
  virtual void kill() = 0;
  // Throws if the command never started.
  virtual int exit_code() const = 0;
  // May stop counting once there are too many processes.
  virtual ProcessCensus census() const = 0;
  // Throws if the system may have denied the command memory or a process.
  virtual void require_no_shortage() const = 0;
  virtual const std::string& standard_output() const = 0;
  virtual const std::string& standard_error() const = 0;
};

using SandboxStarter =
    std::function<std::unique_ptr<Sandbox>(const SandboxView&, const CheckedCommand&, const ActionLimits&)>;

}  // namespace kiln
