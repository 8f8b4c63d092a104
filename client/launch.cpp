#include "client/launch.h"

#include <cstdlib>
#include <filesystem>

#include "client/children.h"
#include "client/farm/placement.h"
#include "client/normalise.h"
#include "client/split.h"
#include "client/steps/graph_run.h"
#include "client/tlog.h"
#include "common/roots.h"

namespace kiln {
namespace {

const std::atomic<bool> kNeverCancelled = false;

// Without links, as the working directory is. None, if that is not under any.
Strings roots_for(const std::string& directory, const Settings& settings) {
  Strings roots;
  if (kIsWindows) return roots;  // No documented option keeps cl from writing a checkout's paths.
  for (const std::string& spelled : settings.base_dir) {
    std::error_code missing;
    const std::string real = std::filesystem::canonical(spelled, missing).string();
    roots.push_back(missing ? spelled : real);
  }
  return Roots(roots).index_of(directory) ? roots : Strings();
}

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
      : compiler_(compiler), tlogs_(tlogs), session_(settings, environment, compiler) {
    if (tlogs.are_wanted()) session_.ask_for_inputs();
    command_.set_compiler(compiler.program);
    command_.mutable_arguments()->Add(compiler.arguments.begin() + 1, compiler.arguments.end());
    command_.set_directory(directory);
    for (const std::string_view text : environment.assignments())
      command_.add_environment(text.data(), text.size());
    command_.set_terminal(describe_terminal());
    command_.mutable_extra_variables()->Add(settings.extra_variables.begin(), settings.extra_variables.end());
    for (const std::string& root : roots_for(directory, settings)) command_.add_roots(root);
  }

  // Returns if the compiler has yet to be run.
  void serve() {
    std::optional<Session::Found> found = session_.find(command_, kNeverCancelled);
    if (found && found->reply.has_probe()) {
      command_.set_probe_output(run_for_output(with_arguments(found->reply.probe().arguments())));
      found = session_.find(command_, kNeverCancelled);
    }
    if (!found) return;
    const pb::Reply& reply = found->reply;
    if (reply.has_split()) children::exit_like(compile_parts(compiler_, reply.split()), 0);
    if (!reply.has_miss()) {
      session_.log(reply.note());
      if (!reply.has_hit()) return;
      tlogs_.write(reply.dependencies());
      print(reply.hit().outputs().text());
      std::_Exit(0);
    }
    note_ = reply.note();
    miss_ = reply.miss();
    environment_.assign(command_.environment().begin(), command_.environment().end());
    if (miss_.has_dry_run() && session_.settings().split_nvcc) compile_as_steps();
    compile_whole();
  }

 private:
  template <typename Range>
  CommandLine with_arguments(const Range& arguments) const {
    CommandLine line{compiler_.program, {compiler_.arguments[0]}, compiler_.first_for_response_file};
    line.arguments.insert(line.arguments.end(), arguments.begin(), arguments.end());
    return line;
  }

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
    report.mutable_step_entries()->Add(outcome.entries.begin(), outcome.entries.end());
    report.set_unstored_step_reason(outcome.unstored_reason);
    send(std::move(report));
    children::exit_like(outcome.run.exit_status, 0);
  }

  std::optional<pb::Plan> make_plan(AccessLog& log) {
    const auto dry_run =
        run_traced(with_arguments(miss_.dry_run().arguments()), {command_.directory(), environment_}, log);
    if (!dry_run || dry_run->failed() || dry_run->text_overflowed) return std::nullopt;
    // The plan is on standard error, but on Windows on standard output.
    std::string text;
    for (const pb::Text& piece : dry_run->text) {
      if (!kIsWindows && !piece.is_stderr()) return std::nullopt;
      text.insert(piece.is_stderr() && kIsWindows ? 0 : text.size(), piece.bytes());
    }
    pb::Request request;
    *request.mutable_plan()->mutable_command() = command_;
    request.mutable_plan()->set_dry_run(text);
    request.mutable_plan()->set_early_cutoff(session_.settings().early_cutoff);
    const std::optional<pb::Reply> reply = session_.ask(request);
    if (reply && reply->has_plan()) return reply->plan();
    if (reply) note_ += "; whole: " + reply->note();
    return std::nullopt;
  }

  void compile_whole() {
    CommandLine line = with_arguments(miss_.extra_arguments());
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
    const std::optional<pb::Reply> reply = session_.report(std::move(report));
    if (reply) session_.log(note_ + "; " + reply->note());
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
  Strings environment_;
  pb::Miss miss_;
  std::string note_;
  std::optional<FailedStep> failed_step_;  // One whose failure nvcc itself is to confirm.
};

}  // namespace

void launch(CommandLine compiler, const std::string& directory) {
  if (cl_dialect_of(compiler.program)) compiler.first_for_response_file = 1;
  // The launcher around this one has chosen the format, and would take the settings for inputs.
  if (is_being_traced()) replace_process(compiler);
  const std::optional<Settings> settings = settings_or_notice(directory);
  if (!settings || !settings->disable)
    normalise(compiler, directory,
              settings && settings->keeps_pdb ? DebugFormat::OwnPdb : DebugFormat::InObject);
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
