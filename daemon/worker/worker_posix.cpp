#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "common/environment.h"
#include "common/machine_limits.h"
#include "common/process.h"
#include "daemon/worker/bot/join.h"
#include "daemon/worker/executor.h"
#include "daemon/worker/listen/server.h"
#include "daemon/worker/startup.h"
#include "daemon/worker/stop_signals.h"
#include "daemon/worker/toolchain_search.h"
#include "daemon/worker/worker.h"

namespace kiln {
namespace {

std::string default_directory() {
  const Environment environment = Environment::of_this_process();
  const std::string_view cache = environment.value_or("XDG_CACHE_HOME", "");
  const std::string_view home = environment.value_or("HOME", "");
  if (cache.starts_with('/')) return join_path(cache, "kiln-worker");
  if (home.empty()) throw std::runtime_error("HOME is not set, so --dir is needed");
  return join_path(home, ".cache/kiln-worker");
}

void complete(WorkerOptions& options, bool finds_toolchains) {
  options.dir = absolute_path(std::filesystem::current_path().string(),
                              options.dir.empty() ? default_directory() : options.dir);
  if (options.action_memory == 0) options.action_memory = options.max_memory;
  if (options.action_memory > options.max_memory)
    throw std::runtime_error("--action-memory is more than --max-memory");
  for (std::string& compiler : options.toolchains) {
    const std::optional<std::string> path = find_program(compiler);
    if (!path) throw std::runtime_error("--toolchain: there is no program " + compiler);
    compiler = *path;
  }
  if (finds_toolchains && options.toolchains.empty()) options.toolchains = default_compilers();
}

}  // namespace

WorkerOptions default_worker_options() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const MachineLimits machine = machine_limits();
  return {.name = host.data(),
          .max_size = 20'000'000'000,
          .slots = machine.cores,
          .max_memory = machine.memory / 5 * 4,
          .action_timeout_s = 3600};
}

int run_worker(WorkerOptions options, bool finds_toolchains) {
  if (own_user_id() == 0)
    throw std::runtime_error(
        "a worker runs other people's commands, so not as root; start it as another user");
  complete(options, finds_toolchains);
  if (options.slots != 0) require_hidden_from_actions(options);
  prepare_to_serve();
  umask(022);  // Actions inherit it. The worker's own directories are private whatever it is.
  hold_stop_signals();
  if (!options.listen.empty()) return run_server(options);
  return run_bot(options);
}

}  // namespace kiln
