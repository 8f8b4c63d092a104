#include "client/launch.h"

#include <cstdlib>

#include "client/children.h"
#include "client/command.h"
#include "client/farm/placement.h"
#include "client/normalise.h"
#include "client/split.h"
#include "client/steps/graph_run.h"
#include "client/tlog.h"
#include "client/verify/hit_check.h"

namespace kiln {
namespace {

const std::atomic<bool> kNeverCancelled = false;

void announce_fallback(const std::exception& error) {
  Outage(Environment::of_this_process(), error.what())
      .announce(std::string("compiling without the cache: ") + error.what());
}

std::optional<Settings> settings_or_notice(const std::string& directory) {
  try {
    return load_settings(Environment::of_this_process(), directory);
  } catch (const std::exception& error) {
    announce_fallback(error);
    return std::nullopt;
  }
}

class Launch {
 public:
  Launch(const CommandLine& compiler, const Environment& environment, const std::string& directory,
         const Settings& settings, const Tlogs& tlogs)
      : compiler_(compiler),
        tlogs_(tlogs),
        session_(settings, environment, compiler),
        command_(make_command(compiler, environment, directory, settings)) {
    if (tlogs.are_wanted()) session_.ask_for_inputs();
  }

  // Returns if the compiler has yet to be run.
  void serve() {
    std::optional<Session::Found> found = session_.find(command_, kNeverCancelled);
    if (found && found->reply.has_probe()) {
      command_.set_probe_output(run_for_output(with_arguments(compiler_, found->reply.probe().arguments())));
      found = session_.find(command_, kNeverCancelled);
    }
    if (!found) return;
    const pb::Reply& reply = found->reply;
    if (reply.has_split()) children::exit_like(compile_parts(compiler_, reply.split()), 0);
    if (!reply.has_miss()) {
      session_.log(reply.note());
      if (!reply.has_hit()) return;
      tlogs_.write(reply.dependencies());
      if (session_.settings().verify_hits > 0) {
        if (const std::optional<int> status = check_hit(compiler_, command_, reply.hit(), session_))
          children::exit_like(*status, 0);
      }
      print(reply.hit().outputs().text());
      std::_Exit(0);
    }
    if (const std::string& warning = session_.settings().warning; !warning.empty())
      session_.announce_once(warning, warning);
    lookup_note_ = reply.note();
    miss_ = reply.miss();
    if (miss_.has_dry_run() && session_.settings().split_nvcc) compile_as_steps();
    compile_whole();
  }

 private:
  // Returns, with nothing printed, if nvcc should run whole.
  void compile_as_steps() {
    AccessLog log;
    const std::optional<pb::Plan> plan = make_plan(log);
    if (!plan) return;
    GraphOutcome outcome = run_graph(*plan, command_, session_, log);
    if (!outcome.obstacle.empty()) {
      note_ += "; whole: " + outcome.obstacle;
      if (outcome.run.exit_status != 0) failed_step_ = {outcome.failed_step, outcome.run.exit_status};
      // If the kernel killed a step for its memory, nvcc should have more room.
      miss_.mutable_demand()->set_memory(std::max(miss_.demand().memory(), 2 * outcome.run.peak_bytes));
      return;
    }
    note_ += outcome.note;
    print(outcome.run.text);
    if (outcome.run.failed()) say(outcome.failed_step + " failed");
    pb::Report report = report_of(command_, miss_, {outcome.run, log.take()});
    report.set_ran_as_steps(true);
    report.mutable_spans()->Add(outcome.spans.begin(), outcome.spans.end());
    report.mutable_step_entries()->Add(outcome.entries.begin(), outcome.entries.end());
    report.set_unstored_step_reason(outcome.unstored_reason);
    send(std::move(report));
    children::exit_like(outcome.run.exit_status, 0);
  }

  std::optional<pb::Plan> make_plan(AccessLog& log) {
    std::optional<pb::Request> request = request_for_plan(
        with_arguments(compiler_, miss_.dry_run().arguments()), command_, session_.settings(), log);
    const std::optional<pb::Reply> reply = request ? session_.ask(*request) : std::nullopt;
    if (reply && reply->has_plan()) return reply->plan();
    if (reply) note_ += "; whole: " + reply->note();
    return std::nullopt;
  }

  void compile_whole() {
    CommandLine line = with_arguments(compiler_, miss_.extra_arguments());
    line.arguments.insert(line.arguments.end(), command_.arguments().begin(), command_.arguments().end());
    JobOutcome outcome;
    try {
      LocalRunner local(command_, session_);
      Job job{command_, line, miss_.demand(), miss_.offer()};
      job.listing = miss_.listing();
      outcome = run_anywhere(job, local, kNeverCancelled);
    } catch (const TracingUnavailable& reason) {
      session_.announce_once("tracing", std::string("storing nothing: ") + reason.what());
      outcome.trace.set_gap(pb::Trace::UNAVAILABLE);
      return send(report_of(command_, miss_, outcome));
    }
    if (outcome.is_remote) note_ += "; on a worker";
    if (!outcome.note.empty()) note_ += "; here: " + outcome.note;
    const TracedRun run = outcome.run;
    const bool run_again = run.may_have_failed_by_tracing();
    if (!run_again) print(run.text);
    if (!run_again && failed_step_ && failed_step_->exit_status == run.exit_status)
      say(failed_step_->label + " failed");
    send(report_of(command_, miss_, std::move(outcome)));
    if (!run_again) children::exit_like(run.exit_status, run.signal);
  }

  void send(pb::Report report) {
    if (!note_.empty() && !report.ran_remotely()) report.set_note(note_.substr(2));
    const std::optional<pb::Reply> reply = session_.report(std::move(report));
    if (reply) session_.log(lookup_note_ + note_ + "; " + reply->note());
    tlogs_.write(reply.value_or(pb::Reply()).dependencies());
  }

  struct FailedStep {
    std::string label;
    int exit_status;
  };

  const CommandLine& compiler_;
  const Tlogs& tlogs_;
  Session session_;
  pb::Command command_;
  pb::Miss miss_;
  std::string lookup_note_;
  std::string note_;                       // Each part starts with "; ".
  std::optional<FailedStep> failed_step_;  // One whose failure nvcc itself is to confirm.
};

}  // namespace

void launch(CommandLine compiler, const std::string& directory) {
  if (cl_dialect_of(compiler.program)) compiler.first_for_response_file = 1;
  // The launcher around this one has chosen the format, and would take the settings for inputs.
  if (is_being_traced()) replace_process(compiler);
  const std::optional<Settings> settings = settings_or_notice(directory);
  if (!settings || !settings->disable)
    normalise(compiler, directory, debug_format(settings.value_or(Settings())));
  const Environment environment = Environment::of_this_process();
  const Tlogs tlogs(compiler, environment, directory);
  try {
    if (settings && !settings->disable) Launch(compiler, environment, directory, *settings, tlogs).serve();
  } catch (const CannotStart&) {
    // Said below, unless it is a script without #!, which runs there.
  } catch (const std::exception& error) {
    announce_fallback(error);
  }
  tlogs.write_as_unknown();
  children::unwatch_signals();
  replace_process(compiler);
}

}  // namespace kiln
