#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/text.h"

namespace kiln {

struct CommandLine {
  std::string program;  // A path; PATH is not searched.
  Strings arguments;    // With the program's own name first.
  // If the system's limit is near, the arguments from this one on may go into an @file. 0 for none.
  size_t first_for_response_file = 0;

  // Points into `arguments`, and ends with a null pointer.
  std::vector<char*> argv() const;
};

// Given those of main().
Strings own_arguments(int count, char** words);
std::string own_executable();
// Empty if it has been deleted.
std::string own_directory();
std::string own_user();
// Equal for two processes of one user that may look at the same files.
std::string own_access_rights();
uint32_t own_process_id();
Strings own_assignments();
// Removes it if there is no value.
void set_own_variable(const std::string& name, const std::optional<std::string>& value);
Descriptor standard_stream(bool is_stderr);

// Prints "kiln: MESSAGE" on standard error.
void say(std::string_view message);

// Becomes the command, or on Windows ends as it does. If it cannot start, says why and exits as a shell
// would.
[[noreturn]] void replace_process(const CommandLine& command);

// Returns what the command printed on both streams.
std::string run_for_output(const CommandLine& command);

// Starts a process that shares no session, directory or descriptor with this one, and waits for its
// report_start(). Throws if that gives an error or does not come in time.
void start_detached(const CommandLine& command, int64_t timeout_ns);
// Called by a process that start_detached() started. An empty error means success.
void report_start(std::string_view error);
// The system's parts of those two. There is no report after a timeout.
std::optional<std::string> read_start_report(const CommandLine& command, int64_t timeout_ns);
void write_start_report(std::string_view report);

// Undoes the limits and the umask of whichever build happened to start the daemon.
void prepare_to_serve();

}  // namespace kiln
