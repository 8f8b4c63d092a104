#include <chrono>

#include "client/trace/listing.h"
#include "client/traced_run.h"
#include "common/child_windows.h"
#include "common/cl/debug_options.h"

namespace kiln {
namespace {

using win32::raw;

constexpr std::string_view kInsideVariable = "KILN_INSIDE_COMPILE";

// Does not wait for the end of the stream, which a process that cl leaves behind may keep open.
void drain(const win32::Pipe& pipe, bool is_stderr, OutputCapture& capture) {
  std::array<char, 65536> buffer;
  DWORD length = 0;
  while (PeekNamedPipe(raw(pipe.reader), nullptr, 0, nullptr, &length, nullptr) != 0 && length != 0 &&
         ::ReadFile(raw(pipe.reader), buffer.data(), buffer.size(), &length, nullptr) != 0) {
    capture.add(is_stderr, {buffer.data(), length});
  }
}

TracedRun run_captured(const CommandLine& command, const Surroundings& surroundings) {
  constexpr DWORD kLookMs = 5;
  Strings environment = surroundings.environment;
  environment.push_back(std::string(kInsideVariable) + "=1");
  const win32::Pipe output;
  const win32::Pipe errors;
  const Handle file =
      surroundings.output_file.empty() ? Handle() : open_for_rewriting(surroundings.output_file);
  std::optional<win32::Child> child;
  try {
    child.emplace(command,
                  win32::ChildSetup{surroundings.changes_directory ? surroundings.directory : "",
                                    &environment,
                                    {nullptr, raw(file ? file : output.writer), raw(errors.writer)}});
  } catch (const std::system_error& error) {
    throw CannotStart(error.code(), "cannot run " + command.program);
  }
  OutputCapture capture;
  std::optional<int> status;
  while (!status) {
    if (surroundings.cancelled != nullptr && *surroundings.cancelled) child->end();
    status = child->wait(kLookMs);
    drain(errors, true, capture);
    drain(output, false, capture);
  }
  TracedRun run{.exit_status = *status,
                .text = capture.take(),
                .text_overflowed = capture.overflowed(),
                .peak_bytes = child->peak_bytes()};
  // An mspdbsrv of its own would idle for minutes. Any other may be serving other compiles.
  has_own_pdb_server(Environment(environment)) ? child->end() : child->release();
  return run;
}

}  // namespace

bool is_being_traced() { return Environment::of_this_process().find(kInsideVariable).has_value(); }

// A cl from before Visual Studio 2019 16.7 warns of the option, or with /options:strict fails.
bool TracedRun::may_have_failed_by_tracing() const {
  return !text_overflowed && printed("sourceDependencies");
}

// A compiler writes into a pipe, and cl then uses the console's code page.
std::string describe_terminal() { return "code page " + std::to_string(GetConsoleOutputCP()); }

std::optional<TracedRun> run_traced(const CommandLine& command, const Surroundings& surroundings,
                                    AccessLog& log) {
  const auto start = std::chrono::steady_clock::now();
  const pb::Listing& listing =
      surroundings.listing == nullptr ? pb::Listing::default_instance() : *surroundings.listing;
  const bool is_ours = !listing.arguments().empty();
  CommandLine line = command;
  line.arguments.insert(line.arguments.begin() + 1, listing.arguments().begin(), listing.arguments().end());
  if (is_ours) remove_file(listing.path());  // clang would add to it.
  log.record_start(command.program);
  TracedRun run = run_captured(line, surroundings);
  if (!run.failed() && listing.format() != pb::Listing::NONE) {
    const bool is_printed = listing.format() == pb::Listing::LINE_MARKERS;
    read_listing(listing.format(), is_printed ? surroundings.output_file : listing.path(),
                 surroundings.directory, log);
  }
  if (is_ours) remove_file(listing.path());
  run.duration_us = (std::chrono::steady_clock::now() - start) / std::chrono::microseconds(1);
  return run;
}

}  // namespace kiln
