#include "client/launch.h"

#include <array>
#include <cstdlib>
#include <ctime>

#include "client/deliver.h"
#include "client/outage.h"
#include "client/traced_run.h"
#include "common/daemon_client.h"

namespace kiln {
namespace {

constexpr int64_t kLookupTimeoutNs = 5 * kSecondNs;
// So that a hung daemon does not cost every compile the full wait.
constexpr int64_t kOutageTimeoutNs = kSecondNs / 2;
constexpr int64_t kSlowestStoreBytesPerSecond = 10'000'000;

// A signal can interrupt a call that waits for the tracer, which programs do not expect of stat().
// Shells then report a command as missing.
bool tracing_may_have_failed(const TracedRun& run) {
  if (!run.failed() || run.interrupted || run.text_overflowed) return false;
  return run.exit_status == 126 || run.exit_status == 127 ||
         std::ranges::any_of(run.text, [](const pb::Text& text) {
           return has_text(text.bytes(), "Interrupted system call");
         });
}

// Storing takes time in proportion to the files that the daemon must hash and compress.
int64_t report_timeout_ns(const pb::Trace& trace) {
  uint64_t bytes = 0;
  for (const pb::Access& access : trace.accesses()) {
    if (access.written()) bytes += stamp_of(access.path()).value_or(Stamp{}).size;
    if (access.read()) bytes += access.stamp().size() / 10;
  }
  return kLookupTimeoutNs + static_cast<int64_t>(bytes) / kSlowestStoreBytesPerSecond * kSecondNs;
}

class Launch {
 public:
  Launch(const CommandLine& compiler, const Environment& environment, const std::string& directory,
         const Settings& settings)
      : compiler_(compiler),
        environment_(environment),
        settings_(settings),
        daemon_(settings),
        outage_(environment, settings.dir) {
    pb::Lookup& lookup = *request_.mutable_lookup();
    lookup.set_recache(settings.recache);
    lookup.set_ignore_source_times(settings.ignore_source_times);
    pb::Command& command = *lookup.mutable_command();
    command.set_compiler(compiler.program);
    command.mutable_arguments()->Add(compiler.arguments.begin() + 1, compiler.arguments.end());
    command.set_directory(directory);
    for (const std::string_view text : environment.assignments())
      command.add_environment(text.data(), text.size());
    command.set_terminal(describe_terminal());
    command.mutable_extra_variables()->Add(settings.extra_variables.begin(), settings.extra_variables.end());
  }

  // Returns if the compiler has yet to be run.
  void serve() {
    std::optional<pb::Reply> reply = look_up();
    if (reply && reply->has_probe()) {
      CommandLine probe{compiler_.program, {compiler_.arguments[0]}};
      for (const std::string& argument : reply->probe().arguments()) probe.arguments.push_back(argument);
      request_.mutable_lookup()->mutable_command()->set_probe_output(run_for_output(probe));
      reply = look_up();
    }
    if (reply && reply->has_hit()) {
      finish_from_cache(*reply);
      *request_.mutable_lookup()->mutable_undelivered() = reply->hit().outputs();
      reply = look_up();
    }
    if (reply && reply->has_miss()) return compile_and_report(*reply);
    if (reply) log(reply->note());
  }

 private:
  std::optional<pb::Reply> ask(pb::Request& request, int64_t timeout_ns) {
    try {
      return daemon_.ask(request, timeout_ns);
    } catch (const std::exception& error) {
      outage_.announce(std::string("compiling without the cache: ") + error.what());
      log(std::string("fallback: ") + error.what());
      return std::nullopt;
    }
  }

  std::optional<pb::Reply> look_up() {
    std::optional<pb::Reply> reply = ask(request_, outage_.is_known() ? kOutageTimeoutNs : kLookupTimeoutNs);
    if (reply) outage_.end();
    return reply;
  }

  // Returns only if the hit could not be written.
  void finish_from_cache(const pb::Reply& reply) {
    try {
      deliver(reply.hit());
    } catch (const std::exception& error) {
      return log(std::string("undelivered: ") + error.what());
    }
    log(reply.note());
    std::_Exit(0);
  }

  void compile_and_report(const pb::Reply& miss) {
    pb::Request request;
    pb::Report& report = *request.mutable_report();
    *report.mutable_command() = request_.lookup().command();
    *report.mutable_miss() = miss.miss();
    report.set_max_size(settings_.max_size);

    std::optional<TracedRun> run = run_traced(compiler_, report.command().directory());
    if (!run) {
      Outage(environment_, "tracing")
          .announce("storing nothing: this system does not let kiln see what a compiler reads (seccomp)");
      report.mutable_trace()->set_gap(pb::Trace::UNAVAILABLE);
      return send(request, miss.note());
    }
    const bool run_again = tracing_may_have_failed(*run);
    if (!run_again) print(run->text);
    if (run->interrupted) run->exit();

    report.set_failed(run->failed());
    if (!run->failed()) {
      *report.mutable_trace() = std::move(run->trace);
      *report.mutable_text() = std::move(run->text);
      report.set_text_overflowed(run->text_overflowed);
      report.set_compile_us(run->duration_us);
    }
    send(request, miss.note());
    if (!run_again) run->exit();
  }

  void send(pb::Request& request, const std::string& why) {
    const std::optional<pb::Reply> reply = ask(request, report_timeout_ns(request.report().trace()));
    if (!reply) return;
    log(why + "; " + reply->note());
    if (!reply->problem().empty()) Outage(environment_, "store " + settings_.dir).announce(reply->problem());
  }

  void log(const std::string& outcome) const {
    if (settings_.log.empty()) return;
    const std::time_t now = std::time(nullptr);
    std::array<char, 32> time{};
    std::strftime(time.data(), time.size(), "%FT%TZ ", std::gmtime(&now));
    std::string line = time.data() + outcome + " |";
    for (const std::string& argument : compiler_.arguments) line += ' ' + argument;
    std::ranges::replace(line, '\n', ' ');
    if (!append_to_file(settings_.log, line + '\n')) {
      Outage(environment_, "log " + settings_.log).announce("cannot write the log " + settings_.log);
    }
  }

  const CommandLine& compiler_;
  const Environment& environment_;
  const Settings& settings_;
  DaemonClient daemon_;
  Outage outage_;
  pb::Request request_;
};

}  // namespace

void launch(const CommandLine& compiler, const Environment& environment, const std::string& directory) {
  try {
    const Settings settings = load_settings(environment, directory);
    if (!settings.disable) Launch(compiler, environment, directory, settings).serve();
  } catch (const std::exception& error) {
    Outage(environment, error.what()).announce(std::string("compiling without the cache: ") + error.what());
  }
  replace_process(compiler);
}

}  // namespace kiln
