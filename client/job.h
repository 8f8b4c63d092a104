#pragma once

#include "client/session.h"
#include "client/steps/job_tokens.h"

namespace kiln {

// One process to run: a whole compile, or a step.
struct Job {
  const pb::Command& command;  // As the daemon knows it.
  CommandLine line;
  pb::Demand demand;
  pb::Offer offer;
  Strings scratch_outputs;
  const AccessLog* sources = nullptr;  // What a compiler may quote in its diagnostics.
  pb::Listing listing;
  std::string output_file;  // Takes its standard output.
};

struct JobOutcome {
  TracedRun run;
  pb::Trace trace;
  bool is_remote = false;
  std::string note;  // Why it did not run on a worker after all.
  std::string worker;
};

struct TracingUnavailable : std::runtime_error {
  TracingUnavailable()
      : runtime_error("this system does not let kiln see what a compiler reads (seccomp, process_vm_readv)") {
  }
};

// Runs a launcher's processes on this machine, each in its turn. Safe for many threads.
class LocalRunner {
 public:
  // The right to run one process.
  struct Turn {
    JobTokens::Token token;
    Handle slot;
    std::unique_lock<std::mutex> alone;
  };

  LocalRunner(const pb::Command& command, Session& session);

  Session& session() const { return session_; }
  // Throws if there is no such program.
  std::string find_program(const std::string& name) const;

  // Nothing if `cancelled` is set first.
  std::optional<Turn> wait_for_turn(const pb::Demand& demand, const std::atomic<bool>& cancelled,
                                    SlotClass slot_class = SlotClass::Ordinary);
  // These throw TracingUnavailable or CannotStart. The first needs a turn.
  TracedRun run_now(const Job& job, AccessLog& log, const std::atomic<bool>& cancelled) const;
  TracedRun run(const Job& job, AccessLog& log, const std::atomic<bool>& cancelled);

 private:
  const std::string directory_;
  const Strings assignments_;
  const Environment environment_;
  Session& session_;
  JobTokens tokens_;
  std::mutex alone_;  // Without the daemon's pool, processes run one at a time.
};

// The parts of a report that say how a run went.
pb::Report report_of(const pb::Command& command, const pb::Miss& miss, JobOutcome outcome);

}  // namespace kiln
