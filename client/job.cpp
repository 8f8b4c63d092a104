#include "client/job.h"

#include "client/steps/scratch.h"
#include "common/program_search.h"

namespace kiln {

LocalRunner::LocalRunner(const pb::Command& command, Session& session)
    : directory_(command.directory()),
      assignments_(command.environment().begin(), command.environment().end()),
      environment_(assignments_),
      session_(session),
      tokens_(environment_) {}

std::string LocalRunner::find_program(const std::string& name) const {
  if (base_name(name) != name) return as_program_file(join_path(directory_, name));
  if (std::optional<std::string> path = find_program_in(environment_.search_path(directory_), name))
    return *path;
  throw std::runtime_error(name + " is not on PATH");
}

std::optional<LocalRunner::Turn> LocalRunner::wait_for_turn(const pb::Demand& demand,
                                                            const std::atomic<bool>& cancelled,
                                                            SlotClass slot_class) {
  const bool may_wait = slot_class != SlotClass::SpareNow;
  std::optional<JobTokens::Token> token = tokens_.take([&] { return !may_wait || cancelled; });
  if (!token || cancelled) return std::nullopt;
  Turn turn{std::move(*token), session_.wait_for_slot(demand, cancelled, slot_class)};
  if (cancelled || (!turn.slot && !may_wait)) return std::nullopt;
  if (!turn.slot) turn.alone = std::unique_lock(alone_);
  return turn;
}

TracedRun LocalRunner::run_now(const Job& job, AccessLog& log, const std::atomic<bool>& cancelled) const {
  const std::string& directory = job.command.directory();
  const std::string& scratch = job.command.scratch();
  CommandLine line = job.line;
  for (std::string& argument : line.arguments) argument = as_seen_by_steps(argument, scratch);
  std::optional<TracedRun> run = run_traced(line,
                                            {directory, assignments_, directory != directory_, &cancelled,
                                             &job.listing, as_seen_by_steps(job.output_file, scratch)},
                                            log);
  if (!run) throw TracingUnavailable();
  run->ended_ns = wall_clock_ns();
  if (kIsWindows && !scratch.empty()) {
    for (pb::Text& text : run->text)
      text.set_bytes(
          replace_all(replace_all(text.bytes(), scratch, kScratch), with_native_slashes(scratch), kScratch));
  }
  return std::move(*run);
}

TracedRun LocalRunner::run(const Job& job, AccessLog& log, const std::atomic<bool>& cancelled) {
  const std::optional<Turn> turn = wait_for_turn(job.demand, cancelled);
  return turn ? run_now(job, log, cancelled) : TracedRun{.exit_status = 1};
}

pb::Report report_of(const pb::Command& command, const pb::Miss& miss, JobOutcome outcome) {
  pb::Report report;
  *report.mutable_command() = command;
  *report.mutable_miss() = miss;
  report.set_failed(outcome.run.failed());
  report.set_compile_us(outcome.run.duration_us);
  report.set_peak_bytes(outcome.run.peak_bytes);
  report.set_ran_remotely(outcome.is_remote);
  report.set_worker(outcome.worker);
  report.set_ended_ns(outcome.run.ended_ns);
  report.set_note(outcome.note);
  constexpr size_t kMaxMessage = 500;
  for (const pb::Text& text : command.has_step() ? Texts() : outcome.run.text)
    report.mutable_message()->append(text.bytes(), 0, kMaxMessage - report.message().size());
  if (!outcome.run.failed()) {
    *report.mutable_trace() = std::move(outcome.trace);
    *report.mutable_text() = std::move(outcome.run.text);
    report.set_lost_output(outcome.run.lost_output);
    report.set_text_overflowed(outcome.run.text_overflowed);
  }
  return report;
}

}  // namespace kiln
