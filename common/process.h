#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/text.h"

namespace kiln {

struct CommandLine {
  std::string program;  // A path; PATH is not searched.
  Strings arguments;    // With the program's own name first.

  // Points into `arguments`, and ends with a null pointer.
  std::vector<char*> argv() const;
};

std::string own_executable();
uint32_t own_user_id();
std::vector<std::string_view> own_assignments();

// Prints "kiln: MESSAGE" on standard error.
void say(std::string_view message);

// Becomes the command. If it cannot start, says why and exits as a shell would.
[[noreturn]] void replace_process(const CommandLine& command);

// Returns what the command printed on both streams.
std::string run_for_output(const CommandLine& command);

// Starts a process that shares no session, directory or descriptor with this one, and waits for its
// report_start(). Throws if that gives an error or does not come in time.
void start_detached(const CommandLine& command, int64_t timeout_ns);
// Called by a process that start_detached() started. An empty error means success.
void report_start(std::string_view error);

// Undoes the limits and the umask of whichever build happened to start the daemon.
void prepare_to_serve();

}  // namespace kiln
