#pragma once

#include "client/execute/obtain.h"

namespace kiln {

struct StepOutcome {
  ProcessResult run;  // For a hit: its text, and the time that it once took.
  Strings entries;    // Together they hold what the step depends on.
  Strings outputs;
  uint32_t unstored_reason = 0;
  std::string note;  // Why it did not run on a worker after all.
};

inline bool blames_source(const pb::Step& step, const ProcessResult& run) {
  return !step.source_error_text().empty() && run.printed(step.source_error_text());
}

// Gets the outputs of a plan's steps, from the cache or by running them. Safe for many threads.
class StepRunner {
 public:
  // `command` has the steps' environment. Preprocessing is recorded in `command_log`.
  StepRunner(const pb::Command& command, Session& session, Observers observers, AccessLog& command_log);

  // Calls `announce` if the early outputs are complete before the step is. Throws if the step cannot be
  // started or observed.
  StepOutcome obtain_step(const pb::Step& step, const std::stop_token& cancelled,
                          const std::function<void()>& announce = {});
  // In words. Writes the outputs that later steps need, if that takes no compiling.
  // Adds the arguments that the daemon would give it.
  std::string foresee(pb::Step& step);

 private:
  pb::Command command_for(const pb::Step& step) const;
  StepOutcome preprocess(const pb::Step& step, const std::stop_token& cancelled);
  JobOutcome run(const pb::Command& command, const pb::Miss& miss, const std::stop_token& cancelled,
                 const std::function<void()>& announce);
  StepOutcome record_as_fingerprint(const pb::Cutoff& cutoff, JobOutcome ended,
                                    const std::stop_token& cancelled);
  std::optional<StepOutcome> cut_off(const pb::Cutoff& cutoff, StepOutcome fingerprint,
                                     const std::stop_token& cancelled);
  Job job_for(const pb::Command& command, bool with_ir, const pb::Miss& miss) const;

  const pb::Command& command_;
  Session& session_;
  AccessLog& command_log_;
  LocalRunner local_;
};

}  // namespace kiln
