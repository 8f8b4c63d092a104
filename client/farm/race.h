#pragma once

#include <future>

#include "client/job.h"

namespace kiln {

// Runs a job on a spare core of this machine while the farm is late with it.
class Race {
 public:
  Race(const Job& job, LocalRunner& local) : job_(job), local_(local) {}
  ~Race() { call_off(); }

  void set_late(bool is_late);
  bool is_over() const;
  // When this returns, the job's process is gone and has left no files.
  void call_off();
  // Waits for the job if it has started here.
  std::optional<JobOutcome> finish(const std::atomic<bool>& cancelled);

 private:
  std::optional<JobOutcome> run();

  const Job& job_;
  LocalRunner& local_;
  std::atomic<bool> is_late_ = false;
  std::atomic<bool> has_started_ = false;
  std::atomic<bool> is_called_off_ = false;
  std::future<std::optional<JobOutcome>> outcome_;
};

}  // namespace kiln
