#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "daemon/worker/executor.h"

namespace kiln {

// What clients have asked to be run. Each request is an operation with its own name, and those for the
// same action share one run, which goes on while any of them wants it.
class Operations {
 public:
  struct Progress {
    std::string name;
    re::Digest action_digest;
    re::ExecutionStage::Value stage = re::ExecutionStage::UNKNOWN;
    std::shared_ptr<const re::ExecuteResponse> response;  // Once it is completed.
  };
  // Called at each change of stage, and with null every second. False if the client has left.
  using Report = std::function<bool(const Progress*)>;

  explicit Operations(Executor& executor);
  // Cancels what is left, and waits for it.
  ~Operations();

  std::string new_name();
  // These three throw RemoteError.
  std::string start(const re::Digest& action_digest, const re::Action& action, const std::string& mnemonic);
  void follow(const std::string& name, const Report& report);
  void cancel(const std::string& name);

  // Takes no more, and ends the queued ones, or all, as UNAVAILABLE, so that clients go elsewhere.
  void drain(bool ends_running_ones);
  bool is_idle();

 private:
  using Clock = std::chrono::steady_clock;
  struct Run {
    re::Digest action_digest;
    re::ExecutionStage::Value stage = re::ExecutionStage::QUEUED;
    std::shared_ptr<const re::ExecuteResponse> response;
    size_t wanted_by = 0;
    std::stop_source cancellation;
    std::condition_variable changed;
  };
  struct Operation {
    std::shared_ptr<Run> run;
    size_t followers = 0;
    Clock::time_point last_followed = Clock::now();
    bool is_cancelled = false;
  };

  void execute(const std::shared_ptr<Run>& run, Job job);
  void sweep(const std::stop_token& stop);
  // These need the mutex.
  std::shared_ptr<Operation> find(const std::string& name);
  void give_up(Operation& operation);
  void forget_as_mergeable(const Run& run);

  Executor& executor_;
  const std::string name_prefix_;
  std::atomic<uint64_t> names_ = 0;
  std::mutex mutex_;
  std::condition_variable_any run_ended_;
  std::unordered_map<std::string, std::shared_ptr<Operation>> operations_;
  std::unordered_map<std::string, std::shared_ptr<Run>> mergeable_;
  std::unordered_map<std::shared_ptr<Run>, std::thread> runs_;
  std::vector<std::thread> ended_threads_;
  size_t open_operations_ = 0;
  size_t followers_ = 0;
  bool is_draining_ = false;
  std::jthread sweeper_;
};

}  // namespace kiln
