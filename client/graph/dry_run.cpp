#include "client/graph/dry_run.h"

#include "client/link/command.h"

namespace kiln {

std::optional<pb::Request> request_for_plan(const pb::Command& command, const pb::Miss& miss,
                                            const Session& session, Observers observers, AccessLog& log) {
  const Strings environment(command.environment().begin(), command.environment().end());
  ProcessSpec process{with_arguments(session.compiler(), miss.dry_run().arguments()), command.directory(),
                      environment};
  process.unobserved_programs.assign(miss.unobserved_programs().begin(), miss.unobserved_programs().end());
  ProcessResult run;
  try {
    run = run_observed(observers, process, log);
  } catch (const NoObserver&) {
    return std::nullopt;  // Running it whole will say so.
  }
  if (run.failed() || run.text_overflowed) return std::nullopt;

  // The plan is on standard error, but on Windows on standard output.
  std::string text;
  for (const pb::Text& piece : run.text) {
    if (!kIsWindows && !piece.is_stderr()) return std::nullopt;
    text.insert(piece.is_stderr() && kIsWindows ? 0 : text.size(), piece.bytes());
  }
  pb::Request request;
  *request.mutable_plan()->mutable_command() = command;
  request.mutable_plan()->set_dry_run(text);
  request.mutable_plan()->set_early_cutoff(session.settings().early_cutoff != Settings::Cutoff::Off);
  request.mutable_plan()->set_always_cuts_off(session.settings().early_cutoff == Settings::Cutoff::Always);
  return request;
}

}  // namespace kiln
