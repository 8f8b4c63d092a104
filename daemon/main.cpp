#include <absl/synchronization/mutex.h>

#include <CLI/CLI.hpp>

#include "common/process.h"
#include "common/release.h"
#include "daemon/commands.h"
#include "daemon/server.h"
#include "daemon/worker/command_line.h"

namespace kiln {
namespace {

constexpr const char* kDescription = R"(kiln caches compiles by nvcc, cl, gcc and clang.

To compile through it:
  kiln COMPILER ARGS...
  cmake -DCMAKE_CUDA_COMPILER_LAUNCHER=kiln -DCMAKE_CXX_COMPILER_LAUNCHER=kiln ...
  or put a link to kiln, named as the compiler, first on PATH
)";

constexpr const char* kFooter =
    R"(Settings come from kiln.toml or from variables such as KILN_DIR, KILN_MAX_SIZE,
KILN_REMOTE, KILN_DISABLE and KILN_LOG. `kiln config` lists them all.)";

int run(int argc, char** argv) {
  CLI::App app(kDescription, "kiln");
  app.footer(kFooter);
  app.require_subcommand(0, 1);
  app.set_version_flag("-V,--version", "kiln " + version_text());

  bool as_json = false;
  const auto stats = [&] { show_statistics(as_json); };
  app.add_subcommand("stats", "Show hits, misses, bypasses, time saved and size")
      ->callback(stats)
      ->add_flag("--json", as_json, "As JSON, for scripts");
  app.add_subcommand("zero", "Set the statistics to zero")->callback(zero_statistics);
  app.add_subcommand("clear", "Delete every cached result")->callback(clear_cache);
  app.add_subcommand("config", "Show each setting and where it comes from")->callback(show_settings);
  app.add_subcommand("start", "Start the daemon now; the first compile would")->callback(start_daemon);
  app.add_subcommand("stop", "Wait for uploads, and stop the daemon")->callback(stop_daemon);
  int exit_code = 0;
  add_worker_command(app, exit_code);
  app.add_subcommand("help")->group("")->callback([&] {
    app.clear();
    throw CLI::CallForHelp();
  });

  // Habits from ccache and sccache. Given together, they run in this order.
  const std::vector<std::tuple<const char*, const char*, std::function<void()>>> habits = {
      {"--start-server", "start", start_daemon},
      {"-s,--show-stats", "stats", stats},
      {"-C,--clear", "clear", clear_cache},
      {"-z,--zero-stats", "zero", zero_statistics},
      {"--stop-server", "stop", stop_daemon}};
  std::vector<CLI::Option*> flags;
  flags.reserve(habits.size());
  for (const auto& [names, command, action] : habits) {
    flags.push_back(app.add_flag(names)->description(std::string("Same as ") + command));
  }
  app.add_flag("--json", as_json)->group("")->needs("--show-stats");

  std::string directory;
  uint64_t idle_timeout_s = 0;
  CLI::App* daemon = app.add_subcommand("serve")->group("");
  daemon->add_option("--dir", directory)->required();
  daemon->add_option("--idle", idle_timeout_s);

  try {
    if (argc == 1) throw CLI::CallForHelp();
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    say(std::string(error.what()) + " (see kiln --help)");
    return 2;
  }
  for (size_t index = 0; index < habits.size(); ++index) {
    if (*flags[index]) std::get<2>(habits[index])();
  }
  return *daemon ? serve(directory, idle_timeout_s) : exit_code;
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) {
  // Debian builds Abseil with this debugging aid on, and each of gRPC's locks then takes a global one.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  try {
    return kiln::run(argc, argv);
  } catch (const std::exception& error) {
    kiln::say(error.what());
    return 1;
  }
}
