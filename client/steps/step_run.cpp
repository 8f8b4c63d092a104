#include "client/steps/step_run.h"

#include "client/steps/line_markers.h"

namespace kiln {
namespace {

StepOutcome outcome_of(const pb::Hit& hit) {
  StepOutcome outcome{.run = {.text = hit.outputs().text(), .duration_us = hit.outputs().compile_us()},
                      .entries = {hit.entry()}};
  for (const pb::OutputFile& file : hit.outputs().files()) outcome.outputs.push_back(file.path());
  return outcome;
}

}  // namespace

StepRunner::StepRunner(const pb::Command& command, Session& session, AccessLog& command_log)
    : command_(command),
      assignments_(command.environment().begin(), command.environment().end()),
      environment_(assignments_),
      session_(session),
      command_log_(command_log),
      tokens_(environment_) {}

pb::Command StepRunner::command_for(const pb::Step& step) const {
  pb::Command command = command_;
  *command.mutable_step() = step;
  *command.mutable_arguments() = step.arguments();
  if (!step.directory().empty()) command.set_directory(step.directory());
  return command;
}

StepOutcome StepRunner::produce(const pb::Step& step, const std::atomic<bool>& cancelled) {
  if (step.preprocesses()) return preprocess(step, cancelled);
  const pb::Command command = command_for(step);
  const std::optional<Session::Found> found = session_.find(command, cancelled);
  if (found && found->reply.has_hit()) return outcome_of(found->reply.hit());
  const pb::Miss miss = found ? found->reply.miss() : pb::Miss();

  uint64_t fingerprint_us = 0;
  if (miss.try_fingerprint()) {
    if (std::optional<StepOutcome> outcome = cut_off(step.cutoff(), cancelled, fingerprint_us))
      return *outcome;
  }
  std::optional<AccessLog> log;
  StepOutcome outcome{execute(step, step.has_cutoff(), log.emplace(), cancelled)};
  // Unless the source is at fault, asking for the IR may be.
  if (step.has_cutoff() && outcome.run.failed() && !outcome.run.blames_source()) {
    outcome.run = execute(step, false, log.emplace(), cancelled);
  }
  if (cancelled) return outcome;
  pb::Report report = report_of(command, miss, outcome.run, *log);
  report.set_fingerprint_us(fingerprint_us);
  if (const std::optional<pb::Reply> reply = session_.report(std::move(report))) {
    const pb::Stored& stored = reply->stored();
    outcome.entries = {stored.entry()};
    outcome.outputs.assign(stored.outputs().begin(), stored.outputs().end());
    outcome.unstored_reason = stored.reason();
  }
  return outcome;
}

StepOutcome StepRunner::preprocess(const pb::Step& step, const std::atomic<bool>& cancelled) {
  StepOutcome outcome{execute(step, false, command_log_, cancelled)};
  if (step.hides_roots() && !outcome.run.failed()) {
    copy_with_roots_hidden(step.outputs(0), step.outputs(1), Roots(command_.roots()), command_.directory());
  }
  return outcome;
}

std::optional<StepOutcome> StepRunner::cut_off(const pb::Cutoff& cutoff, const std::atomic<bool>& cancelled,
                                               uint64_t& spent_us) {
  StepOutcome outcome = produce(cutoff.fingerprint(), cancelled);
  spent_us = outcome.run.duration_us;
  if (outcome.run.failed()) return std::nullopt;
  const std::optional<Session::Found> found = session_.find(command_for(cutoff.from_ir()), cancelled, false);
  if (!found || !found->reply.has_hit()) return std::nullopt;
  const StepOutcome ptx = outcome_of(found->reply.hit());
  outcome.run.duration_us += ptx.run.duration_us;
  outcome.entries.push_back(ptx.entries[0]);
  outcome.outputs.insert(outcome.outputs.end(), ptx.outputs.begin(), ptx.outputs.end());
  return outcome;
}

TracedRun StepRunner::execute(const pb::Step& step, bool with_ir, AccessLog& log,
                              const std::atomic<bool>& cancelled) {
  CommandLine line{find_program(step.arguments(0)), {step.arguments().begin(), step.arguments().end()}};
  if (with_ir) {
    for (const std::string& argument : step.cutoff().extra_arguments()) line.arguments.push_back(argument);
  }
  const JobTokens::Token token = tokens_.take();
  const Handle slot = cancelled ? Handle() : session_.wait_for_slot(step.demand(), cancelled);
  if (cancelled) return {.exit_status = 1};
  const std::unique_lock turn = slot ? std::unique_lock<std::mutex>() : std::unique_lock(alone_);
  const bool is_elsewhere = !step.directory().empty();
  std::optional<TracedRun> run = run_traced(
      line, {is_elsewhere ? step.directory() : command_.directory(), assignments_, is_elsewhere, &cancelled},
      log);
  if (!run) throw std::runtime_error("a step cannot be traced");
  return std::move(*run);
}

std::string StepRunner::find_program(const std::string& name) const {
  if (has_text(name, "/")) return join_path(command_.directory(), name);
  for (const std::string& directory : environment_.search_path(command_.directory())) {
    std::string path = join_path(directory, name);
    const std::optional<Stamp> stamp = stamp_of(path);
    if (stamp && stamp->is_regular() && stamp->is_executable()) return path;
  }
  throw std::runtime_error(name + " is not on PATH");
}

}  // namespace kiln
