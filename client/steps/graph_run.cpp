#include "client/steps/graph_run.h"

#include <future>

#include "client/steps/line_markers.h"
#include "client/steps/scratch.h"
#include "client/steps/step_run.h"

namespace kiln {
namespace {

pb::Command command_for_steps(pb::Command command, const pb::Plan& plan, const Scratch& scratch) {
  command.set_scratch(scratch.real_path());
  auto& environment = *command.mutable_environment();
  for (const std::string& assignment : plan.assignments()) {
    const std::string_view name = std::string_view(assignment).substr(0, assignment.find('=') + 1);
    const auto old =
        std::ranges::find_if(environment, [&](const std::string& other) { return other.starts_with(name); });
    *(old == environment.end() ? environment.Add() : &*old) = assignment;
  }
  return command;
}

// nvcc has words of its own for a signal. And a step may fail only for the way that kiln runs it.
bool needs_nvcc_itself(const pb::Step& step, const TracedRun& run) {
  // Windows plans are known only from second hand, so nvcc confirms any failure but the source's own.
  if (kIsWindows) return (run.failed() && !run.blames_source()) || run.may_have_failed_by_tracing();
  if (!run.failed()) return false;
  // A wrapper may close the scratch directory's descriptor. ptxas names its input in ordinary errors too.
  const bool lost_scratch = run.printed(kScratch) && (step.tool() != "ptxas" || run.printed("open"));
  const bool lost_directory = !step.directory().empty() && !run.blames_source();
  return run.signal != 0 || run.may_have_failed_by_tracing() || lost_scratch || lost_directory;
}

class GraphRun {
 public:
  GraphRun(const pb::Plan& plan, const pb::Command& command, Session& session, AccessLog& log)
      : plan_(plan),
        log_(log),
        scratch_(absolute_path(command.directory(), plan.temporary_directory())),
        command_(command_for_steps(command, plan, scratch_)),
        runner_(command_, session, log),
        cancelled_(plan.steps_size()),
        outcomes_(plan.steps_size()) {}

  ~GraphRun() {
    cancel_after(-1);
    for (const auto& outcome : outcomes_) {
      if (outcome.valid()) outcome.wait();
    }
  }

  // nvcc runs steps in order and stops at the first that fails. Taking their outcomes in that order
  // gives the same text and status, whichever ended first.
  void run(GraphOutcome& total) {
    for (int index = 0; index < plan_.steps_size(); ++index) {
      outcomes_[index] = std::async(std::launch::async, [this, index] { return run_step(index); });
    }
    if (!plan_.driver_text().empty()) add_text(true, plan_.driver_text(), total.run.text);
    for (int index = 0; index < plan_.steps_size(); ++index) {
      if (plan_.has_depfile() && static_cast<int>(plan_.depfile().steps_before()) == index) {
        note_output(plan_.depfile().path());
        pb::Depfile depfile = plan_.depfile();
        for (std::string& path : *depfile.mutable_preprocessed())
          path = as_seen_by_steps(path, scratch_.real_path());
        write_depfile(depfile, command_.directory());
      }
      add(plan_.steps(index), outcomes_[index].get(), total);
      if (total.run.failed()) return;
    }
  }

 private:
  StepOutcome run_step(int index) {
    const pb::Step& step = plan_.steps(index);
    for (const uint32_t needed : step.after()) {
      if (std::shared_future(outcomes_[needed]).get().run.failed()) return {{.exit_status = 1}};
    }
    StepOutcome outcome = runner_.produce(step, cancelled_[index]);
    // Steps need more room than nvcc does, so it gets its own try.
    if (!outcome.run.lost_output.empty()) {
      cancel_after(index);
      throw std::runtime_error(outcome.run.lost_output);
    }
    if (outcome.run.failed()) cancel_after(index);
    return outcome;
  }

  void cancel_after(int index) {
    while (++index < plan_.steps_size()) cancelled_[index] = true;
  }

  void add(const pb::Step& step, const StepOutcome& outcome, GraphOutcome& total) {
    const TracedRun& run = outcome.run;
    total.run.peak_bytes = std::max(total.run.peak_bytes, run.peak_bytes);
    total.run.exit_status = run.exit_status;
    total.failed_step = step.label();
    if (needs_nvcc_itself(step, run)) throw std::runtime_error(step.label() + " ended abnormally");
    for (const pb::Text& text : run.text) add_text(text.is_stderr(), text.bytes(), total.run.text);
    total.run.text_overflowed |= run.text_overflowed;
    total.run.duration_us += run.duration_us;
    if (step.preprocesses() && run.ended_ns != 0) {
      pb::Span& span = total.spans.emplace_back();
      span.set_tool(step.tool());
      span.set_started_ns(run.ended_ns - static_cast<int64_t>(run.duration_us) * 1000);
      span.set_duration_us(run.duration_us);
    }
    if (!outcome.note.empty()) total.note += "; " + step.tool() + " here: " + outcome.note;
    total.entries.insert(total.entries.end(), outcome.entries.begin(), outcome.entries.end());
    if (total.unstored_reason == 0) total.unstored_reason = outcome.unstored_reason;
    for (const std::string& path : outcome.outputs) {
      if (!is_within(path, kScratch) && !is_within(path, scratch_.real_path())) note_output(path);
    }
  }

  void add_text(bool is_stderr, const std::string& bytes, Texts& texts) const {
    pb::Text& text = *texts.Add();
    text.set_is_stderr(is_stderr);
    text.set_bytes(Roots(command_.roots()).reveal(replace_all(bytes, kScratch, plan_.temporary_directory())));
  }

  void note_output(const std::string& path) {
    log_.record(absolute_path(command_.directory(), path), Use::Write, 0);
  }

  const pb::Plan& plan_;
  AccessLog& log_;
  const Scratch scratch_;
  const pb::Command command_;
  StepRunner runner_;
  std::vector<std::atomic<bool>> cancelled_;
  std::vector<std::shared_future<StepOutcome>> outcomes_;
};

}  // namespace

GraphOutcome run_graph(const pb::Plan& plan, const pb::Command& command, Session& session, AccessLog& log) {
  GraphOutcome outcome;
  try {
    GraphRun(plan, command, session, log).run(outcome);
  } catch (const std::exception& error) {
    outcome.obstacle = error.what();
  }
  return outcome;
}

Strings foresee_steps(pb::Plan& plan, const pb::Command& command, Session& session) {
  const Scratch scratch(absolute_path(command.directory(), plan.temporary_directory()));
  const pb::Command for_steps = command_for_steps(command, plan, scratch);
  AccessLog log;
  StepRunner runner(for_steps, session, log);
  Strings verdicts;
  for (pb::Step& step : *plan.mutable_steps()) {
    const auto is_there = [&](const std::string& input) {
      return stamp_of(as_seen_by_steps(input, scratch.real_path())).has_value();
    };
    verdicts.push_back(std::ranges::all_of(step.inputs(), is_there) ? runner.foresee(step)
                                                                    : "depends on an earlier step");
  }
  return verdicts;
}

}  // namespace kiln
