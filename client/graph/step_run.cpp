#include "client/graph/step_run.h"

#include "client/execute/obtain.h"
#include "client/graph/preprocessed.h"
#include "client/link/deliver.h"
#include "common/cl/command.h"

namespace kiln {
namespace {

StepOutcome outcome_of(Obtained obtained) {
  if (obtained.found.has_hit()) {
    const pb::Hit& hit = obtained.found.hit();
    StepOutcome outcome{.run = {.text = hit.outputs().text(), .duration_us = hit.outputs().compile_us()},
                        .entries = {hit.entry()}};
    for (const pb::OutputFile& file : hit.outputs().files()) outcome.outputs.push_back(file.path());
    return outcome;
  }
  if (!obtained.recorded) return {std::move(obtained.run)};
  const pb::Stored& stored = obtained.recorded->stored();
  return {std::move(obtained.run),
          {stored.entry()},
          {stored.outputs().begin(), stored.outputs().end()},
          stored.reason()};
}

// Whether the full run can stand for a fingerprint run, once it has written its early outputs. A module id's
// seed depends on the key, which differs between the two.
bool can_end_early(const pb::Step& step) {
  const auto is_early = [&](const std::string& path) { return contains(step.early_outputs(), path); };
  return step.has_cutoff() && !step.has_module_id() &&
         std::ranges::all_of(step.cutoff().fingerprint().outputs(), is_early);
}

}  // namespace

StepRunner::StepRunner(const pb::Command& command, Session& session, Observers observers,
                       AccessLog& command_log)
    : command_(command), session_(session), command_log_(command_log), local_(command, session, observers) {}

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

StepOutcome StepRunner::obtain_step(const pb::Step& step, const std::stop_token& cancelled,
                                    const std::function<void()>& announce) {
  if (step.preprocesses()) return preprocess(step, cancelled);
  pb::Command command = command_for(step);
  const pb::Cutoff& cutoff = step.cutoff();
  std::optional<StepOutcome> by_ir;
  std::string note;
  const auto produce = [&](const pb::Reply& found) -> std::optional<JobOutcome> {
    uint64_t fingerprint_us = 0;
    if (found.miss().try_fingerprint() && !can_end_early(step)) {
      StepOutcome fingerprint = obtain_step(cutoff.fingerprint(), cancelled);
      fingerprint_us = fingerprint.run.duration_us;
      by_ir = cut_off(cutoff, std::move(fingerprint), cancelled);
      if (by_ir) return std::nullopt;
    }
    JobOutcome ran = run(command, found.miss(), cancelled, announce);
    if (ran.run.was_ended && !cancelled.stop_requested()) {
      by_ir = cut_off(cutoff, record_as_fingerprint(cutoff, std::move(ran), cancelled), cancelled);
      if (!by_ir) throw std::runtime_error(step.label() + " was ended for a result that is gone");
      return std::nullopt;
    }
    note = ran.report.note();
    ran.report.set_fingerprint_us(fingerprint_us);
    return ran;
  };
  StepOutcome outcome = outcome_of(obtain(command, session_, produce, cancelled));
  outcome.note = note;
  return by_ir ? std::move(*by_ir) : std::move(outcome);
}

JobOutcome StepRunner::run(const pb::Command& command, const pb::Miss& miss, const std::stop_token& cancelled,
                           const std::function<void()>& announce) {
  const pb::Step& step = command.step();
  Job job = job_for(command, step.has_cutoff(), miss);
  bool has_announced = false;
  job.on_early_outputs = [&] {
    has_announced = true;
    if (announce) announce();
    return can_end_early(step) &&
           session_.peek(command_for(step.cutoff().from_ir())).value_or(pb::Reply()).has_hit();
  };
  JobOutcome ran = run_anywhere(job, local_, cancelled);
  // Unless the source or a signal is at fault, asking for the IR may be.
  const bool may_work_without_ir = step.has_cutoff() && ran.run.failed() && !ran.run.was_ended &&
                                   ran.run.signal == 0 && !blames_source(step, ran.run);
  if (!may_work_without_ir) return ran;
  if (has_announced) throw std::runtime_error(step.label() + " failed while others read its outputs");
  pb::Miss locally = miss;
  locally.clear_remote_plan();
  return run_anywhere(job_for(command, false, locally), local_, cancelled);
}

StepOutcome StepRunner::record_as_fingerprint(const pb::Cutoff& cutoff, JobOutcome ended,
                                              const std::stop_token& cancelled) {
  ended.run.exit_status = ended.run.signal = 0;
  ended.run.was_ended = false;
  pb::Command command = command_for(cutoff.fingerprint());
  return outcome_of(obtain(
      command, session_, [&](const pb::Reply& /*found*/) { return std::move(ended); }, cancelled));
}

std::string StepRunner::foresee(pb::Step& step) {
  if (step.preprocesses()) return preprocess(step, {}).run.failed() ? "fails" : "always runs";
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
  deliver(reply.hit(), PathMap(command_.roots()));
  return "hit";
}

StepOutcome StepRunner::preprocess(const pb::Step& step, const std::stop_token& cancelled) {
  const pb::Command command = command_for(step);
  StepOutcome outcome{
      local_.run(job_for(command, false, pb::Miss::default_instance()), command_log_, cancelled)};
  if (step.has_portable_copy() && !outcome.run.failed()) {
    write_portable_copy(step.outputs(0), step.outputs(1), PathMap(command_.roots()), command_.directory());
  }
  return outcome;
}

std::optional<StepOutcome> StepRunner::cut_off(const pb::Cutoff& cutoff, StepOutcome fingerprint,
                                               const std::stop_token& cancelled) {
  if (fingerprint.run.failed() || !fingerprint.run.lost_output.empty()) return std::nullopt;
  pb::Command command = command_for(cutoff.from_ir());
  Obtained obtained = obtain(command, session_, nullptr, cancelled);
  if (!obtained.found.has_hit()) return std::nullopt;

  StepOutcome outcome = std::move(fingerprint);
  // Diagnostics are on standard error. The rest comes of how the fingerprint run is stopped.
  Texts& texts = outcome.run.text;
  texts.erase(
      std::remove_if(texts.begin(), texts.end(), [](const pb::Text& text) { return !text.is_stderr(); }),
      texts.end());
  const StepOutcome ptx = outcome_of(std::move(obtained));
  outcome.run.duration_us += ptx.run.duration_us;
  outcome.entries.push_back(ptx.entries[0]);
  outcome.outputs.insert(outcome.outputs.end(), ptx.outputs.begin(), ptx.outputs.end());
  return outcome;
}

Job StepRunner::job_for(const pb::Command& command, bool with_ir, const pb::Miss& miss) const {
  const pb::Step& step = command.step();
  Job job{command,
          {local_.find_program(step.arguments(0)), {step.arguments().begin(), step.arguments().end()}},
          step.demand(),
          &miss};
  job.line.arguments.insert(job.line.arguments.begin() + 1, miss.extra_arguments().begin(),
                            miss.extra_arguments().end());
  job.sources = &command_log_;
  if (cl_dialect_of(job.line.program)) job.line.first_for_response_file = 1;
  if (step.prints_output()) job.output_file = step.outputs(0);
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
