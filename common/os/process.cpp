#include "common/os/process.h"

#include <stdexcept>

namespace kiln {
namespace {

constexpr std::string_view kStarted = "started";

}  // namespace

std::vector<char*> CommandLine::argv() const {
  std::vector<char*> pointers;
  for (const std::string& argument : arguments) pointers.push_back(const_cast<char*>(argument.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

void start_detached(const CommandLine& command, int64_t timeout_ns) {
  const std::optional<std::string> report = read_start_report(command, timeout_ns);
  if (!report) throw std::runtime_error(command.program + " did not start in time");
  if (report->ends_with(kStarted)) return;
  constexpr std::string_view kPrefix = "kiln: ";
  std::string_view error = *report;
  if (error.starts_with(kPrefix)) error.remove_prefix(kPrefix.size());
  error = error.substr(0, error.find('\n'));
  throw std::runtime_error(error.empty() ? command.program + " ended as it started" : std::string(error));
}

void report_start(std::string_view error) { write_start_report(error.empty() ? kStarted : error); }

}  // namespace kiln
