#pragma once

#include <future>

#include "client/execute/local_runner.h"

namespace kiln {

// Runs a job on a spare core of this machine while the farm is late with it.
class Race {
 public:
  Race(Job job, LocalRunner& local, const std::stop_token& cancelled);
  ~Race() { call_off(); }

  void set_late(bool is_late);
  // Stopped once the farm's answer is of no use: the job has ended here, or was cancelled.
  std::stop_token over() const { return over_.get_token(); }
  // When this returns, the job's process is gone and has left no files.
  void call_off();
  // Waits for the job if it has started here.
  std::optional<JobOutcome> finish();

 private:
  std::optional<JobOutcome> run();

  Job job_;
  LocalRunner& local_;
  std::atomic<bool> is_late_ = false;
  std::atomic<bool> has_started_ = false;
  std::stop_source over_;
  std::stop_callback<std::function<void()>> on_cancel_;
  std::future<std::optional<JobOutcome>> outcome_;
};

}  // namespace kiln
