#pragma once

#include <atomic>

#include "client/session.h"
#include "client/steps/job_tokens.h"

namespace kiln {

struct StepOutcome {
  TracedRun run;    // For a hit: its text, and the time that it once took.
  Strings entries;  // Together they hold what the step depends on.
  Strings outputs;
  uint32_t unstored_reason = 0;
};

// Gets the outputs of a plan's steps, from the cache or by running them. Safe for many threads.
class StepRunner {
 public:
  // `command` has the steps' environment. Preprocessing is recorded in `command_log`.
  StepRunner(const pb::Command& command, Session& session, AccessLog& command_log);

  // Throws if the step cannot be started or traced.
  StepOutcome produce(const pb::Step& step, const std::atomic<bool>& cancelled);

 private:
  pb::Command command_for(const pb::Step& step) const;
  StepOutcome preprocess(const pb::Step& step, const std::atomic<bool>& cancelled);
  std::optional<StepOutcome> cut_off(const pb::Cutoff& cutoff, const std::atomic<bool>& cancelled,
                                     uint64_t& spent_us);
  TracedRun execute(const pb::Step& step, bool with_ir, AccessLog& log, const std::atomic<bool>& cancelled);
  std::string find_program(const std::string& name) const;

  const pb::Command& command_;
  const Strings assignments_;
  const Environment environment_;
  Session& session_;
  AccessLog& command_log_;
  JobTokens tokens_;
  std::mutex alone_;  // Without the daemon's pool, steps run one at a time.
};

}  // namespace kiln
