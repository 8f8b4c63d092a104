#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "daemon/worker/sandbox/sandbox.h"

namespace kiln {

// A directory and a sandbox for each action. Both are cleared away on a thread that no answer waits for.
class Workspaces {
 public:
  struct Workspace {
    std::string directory;
    std::unique_ptr<Sandbox> sandbox;
  };
  using Lease = std::shared_ptr<Workspace>;

  // Removes what an earlier worker left in `directory`.
  Workspaces(std::string directory, size_t max_backlog);

  Lease create();

 private:
  void retire(Workspace workspace);
  void clear_retired(const std::stop_token& stop);

  const std::string directory_;
  const size_t max_backlog_;
  std::atomic<uint64_t> count_ = 0;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Workspace> retired_;
  std::jthread cleaner_;
};

}  // namespace kiln
