#include "daemon/worker/app/worker.h"

#include "common/os/machine_limits.h"
#include "common/os/process.h"
#include "common/os/program_search.h"
#include "daemon/compilers/tools/toolchain_search.h"
#include "daemon/worker/base/host.h"
#include "daemon/worker/base/stop_signals.h"
#include "daemon/worker/bot/join.h"
#include "daemon/worker/execute/executor.h"
#include "daemon/worker/execute/startup.h"
#include "daemon/worker/listen/server.h"

namespace kiln {
namespace {

void complete(WorkerOptions& options, bool finds_toolchains) {
  options.dir =
      absolute_path(current_directory(), options.dir.empty() ? default_worker_directory() : options.dir);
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
  const MachineLimits machine = machine_limits();
  return {.name = host_name(),
          .max_size = 20'000'000'000,
          .slots = machine.cores,
          .max_memory = machine.memory / 5 * 4,
          .action_timeout_s = 3600};
}

int run_worker(WorkerOptions options, bool finds_toolchains) {
  complete(options, finds_toolchains);
  prepare_to_serve();
  prepare_for_actions(options);
  hold_stop_signals();
  if (!options.listen.empty()) return run_server(options);
  return run_bot(options);
}

}  // namespace kiln
