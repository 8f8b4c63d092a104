#include "client/steps/step_run.h"

#include "client/deliver.h"
#include "client/farm/placement.h"
#include "client/steps/line_markers.h"
#include "common/cl/command.h"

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
    : command_(command), session_(session), command_log_(command_log), local_(command, session) {}

pb::Command StepRunner::command_for(const pb::Step& step) const {
  pb::Command command = command_;
  *command.mutable_step() = step;
  *command.mutable_arguments() = step.arguments();
  if (!step.directory().empty()) {
    command.set_directory(step.directory());
    // Only a name like /proc/self/cwd goes along to another directory.
    if (!is_within(command.directory_alias(), "/proc")) command.clear_directory_alias();
  }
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
  Job job = job_for(command, step.has_cutoff(), miss);
  job.listing = miss.listing();
  job.offer = miss.offer();
  JobOutcome ran = run_anywhere(job, local_, cancelled);
  // Unless the source or a signal is at fault, asking for the IR may be.
  if (step.has_cutoff() && ran.run.failed() && !ran.run.blames_source() && ran.run.signal == 0)
    ran = run_anywhere(job_for(command, false, miss), local_, cancelled);
  StepOutcome outcome{.run = ran.run, .note = ran.note};
  if (cancelled) return outcome;
  pb::Report report = report_of(command, miss, std::move(ran));
  report.set_fingerprint_us(fingerprint_us);
  if (const std::optional<pb::Reply> reply = session_.report(std::move(report))) {
    const pb::Stored& stored = reply->stored();
    outcome.entries = {stored.entry()};
    outcome.outputs.assign(stored.outputs().begin(), stored.outputs().end());
    outcome.unstored_reason = stored.reason();
  }
  return outcome;
}

std::string StepRunner::foresee(pb::Step& step) {
  const std::atomic<bool> never = false;
  if (step.preprocesses()) return preprocess(step, never).run.failed() ? "fails" : "always runs";
  pb::Reply reply = session_.peek(command_for(step)).value_or(pb::Reply());
  if (step.has_module_id()) {
    const pb::Miss miss = session_.peek(command_for(step), true).value_or(pb::Reply()).miss();
    const Strings arguments = job_for(command_for(step), false, miss).line.arguments;
    step.mutable_arguments()->Assign(arguments.begin(), arguments.end());
  }
  if (!reply.has_hit())
    return reply.miss().try_fingerprint() ? "miss, unless its device IR is unchanged" : "miss";
  auto& files = *reply.mutable_hit()->mutable_outputs()->mutable_files();
  const auto is_the_builds = [&](const pb::OutputFile& file) {
    return !is_within(file.path(), command_.scratch());
  };
  files.erase(std::remove_if(files.begin(), files.end(), is_the_builds), files.end());
  deliver(reply.hit(), Roots(command_.roots()));
  return "hit";
}

StepOutcome StepRunner::preprocess(const pb::Step& step, const std::atomic<bool>& cancelled) {
  const pb::Command command = command_for(step);
  StepOutcome outcome{local_.run(job_for(command, false, {}), command_log_, cancelled)};
  if (step.hides_roots() && !outcome.run.failed()) {
    copy_with_roots_hidden(step.outputs(0), step.outputs(1), Roots(command_.roots()), command_.directory());
  }
  return outcome;
}

std::optional<StepOutcome> StepRunner::cut_off(const pb::Cutoff& cutoff, const std::atomic<bool>& cancelled,
                                               uint64_t& spent_us) {
  StepOutcome outcome = produce(cutoff.fingerprint(), cancelled);
  spent_us = outcome.run.duration_us;
  if (outcome.run.failed() || !outcome.run.lost_output.empty()) return std::nullopt;
  const std::optional<Session::Found> found = session_.find(command_for(cutoff.from_ir()), cancelled, false);
  if (!found || !found->reply.has_hit()) return std::nullopt;
  // Diagnostics are on standard error. The rest comes of how the fingerprint run is stopped.
  Texts& texts = outcome.run.text;
  texts.erase(
      std::remove_if(texts.begin(), texts.end(), [](const pb::Text& text) { return !text.is_stderr(); }),
      texts.end());
  const StepOutcome ptx = outcome_of(found->reply.hit());
  outcome.run.duration_us += ptx.run.duration_us;
  outcome.entries.push_back(ptx.entries[0]);
  outcome.outputs.insert(outcome.outputs.end(), ptx.outputs.begin(), ptx.outputs.end());
  return outcome;
}

Job StepRunner::job_for(const pb::Command& command, bool with_ir, const pb::Miss& miss) const {
  const pb::Step& step = command.step();
  Job job{command,
          {local_.find_program(step.arguments(0)), {step.arguments().begin(), step.arguments().end()}},
          step.demand()};
  job.line.arguments.insert(job.line.arguments.begin() + 1, miss.extra_arguments().begin(),
                            miss.extra_arguments().end());
  job.sources = &command_log_;
  if (cl_dialect_of(job.line.program)) job.line.first_for_response_file = 1;
  if (step.prints_output()) {
    job.output_file = step.outputs(0);
    job.listing.set_format(pb::Listing::LINE_MARKERS);
  }
  std::ranges::copy_if(step.outputs(), std::back_inserter(job.scratch_outputs),
                       [](const std::string& path) { return is_within(path, kScratch); });
  if (with_ir) {
    for (const std::string& argument : step.cutoff().extra_arguments())
      job.line.arguments.push_back(argument);
    job.scratch_outputs.push_back(step.cutoff().from_ir().inputs(0));
  }
  return job;
}

}  // namespace kiln
