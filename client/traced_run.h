#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <system_error>

#include "client/output_capture.h"
#include "client/trace/access_log.h"
#include "common/process.h"

namespace kiln {

struct TracedRun {
  int exit_status = 0;
  int signal = 0;
  Texts text;  // Not printed yet.
  bool text_overflowed = false;
  uint64_t duration_us = 0;
  uint64_t peak_bytes = 0;
  int64_t ended_ns = 0;     // Set if it ran in a slot of this machine.
  std::string lost_output;  // Says what it failed to write, though it reported success.

  bool failed() const { return exit_status != 0 || signal != 0; }
  bool printed(std::string_view part) const {
    return std::ranges::any_of(text, [&](const pb::Text& piece) { return has_text(piece.bytes(), part); });
  }
  // Whether CUDA's front end found errors.
  bool blames_source() const { return printed("detected in the compilation of"); }
  // Whether it should run again without being watched.
  bool may_have_failed_by_tracing() const;
};

struct CannotStart : std::system_error {
  using system_error::system_error;
};

struct Surroundings {
  std::string directory;
  const Strings& environment;
  bool changes_directory = false;
  const std::atomic<bool>* cancelled = nullptr;  // Once it is set, the process is ended.
  // These two are for Windows.
  const pb::Listing* listing = nullptr;
  std::string output_file;  // Takes its standard output.
};

// True in a kiln that a traced compiler started, as nvcc does when its gcc is a link to kiln.
bool is_being_traced();

// Runs a program with our umask and limits, and records its file accesses in `log`. Returns nothing,
// with nothing run, if the system does not allow tracing. Throws CannotStart if the program cannot.
std::optional<TracedRun> run_traced(const CommandLine& command, const Surroundings& surroundings,
                                    AccessLog& log);

}  // namespace kiln
