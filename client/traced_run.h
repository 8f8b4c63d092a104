#pragma once

#include <optional>
#include <string>

#include "client/output_capture.h"
#include "common/process.h"
#include "proto/local.pb.h"

namespace kiln {

struct TracedRun {
  int exit_status = 0;
  int signal = 0;            // What ended the compiler, or interrupted us.
  bool interrupted = false;  // We were told to stop, and passed that on.
  Texts text;                // Not printed yet.
  bool text_overflowed = false;
  uint64_t duration_us = 0;
  pb::Trace trace;

  bool failed() const { return exit_status != 0 || signal != 0; }
  // Ends this process as the compiler ended.
  [[noreturn]] void exit() const;
};

// Runs the compiler with our directory, environment, umask and limits, and records its file accesses.
// Returns nothing, with nothing run, if the system does not allow tracing. Throws if it cannot start.
std::optional<TracedRun> run_traced(const CommandLine& command, const std::string& directory);

}  // namespace kiln
