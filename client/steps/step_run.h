#pragma once

#include <atomic>

#include "client/job.h"

namespace kiln {

struct StepOutcome {
  TracedRun run;    // For a hit: its text, and the time that it once took.
  Strings entries;  // Together they hold what the step depends on.
  Strings outputs;
  uint32_t unstored_reason = 0;
  std::string note;  // Why it did not run on a worker after all.
};

// Gets the outputs of a plan's steps, from the cache or by running them. Safe for many threads.
class StepRunner {
 public:
  // `command` has the steps' environment. Preprocessing is recorded in `command_log`.
  StepRunner(const pb::Command& command, Session& session, AccessLog& command_log);

  // Throws if the step cannot be started or traced.
  StepOutcome produce(const pb::Step& step, const std::atomic<bool>& cancelled);
  // In words. Writes the outputs that later steps need, if that takes no compiling.
  // Adds the arguments that the daemon would give it.
  std::string foresee(pb::Step& step);

 private:
  pb::Command command_for(const pb::Step& step) const;
  StepOutcome preprocess(const pb::Step& step, const std::atomic<bool>& cancelled);
  std::optional<StepOutcome> cut_off(const pb::Cutoff& cutoff, const std::atomic<bool>& cancelled,
                                     uint64_t& spent_us);
  Job job_for(const pb::Command& command, bool with_ir, const pb::Miss& miss) const;

  const pb::Command& command_;
  Session& session_;
  AccessLog& command_log_;
  LocalRunner local_;
};

}  // namespace kiln
