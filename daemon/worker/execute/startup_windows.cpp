#include "common/os/process.h"
#include "daemon/worker/execute/startup.h"
#include "daemon/worker/sandbox/sandbox_windows.h"

namespace kiln {

void prepare_for_actions(const WorkerOptions& options) {
  if (options.slots == 0) return;
  say("on Windows actions have no file-system or network sandbox: whoever may execute here can run anything "
      "as this account, so give the worker an unprivileged one of its own");
}

SandboxStarter prove_sandbox(Workspaces& /*workspaces*/) { return start_in_job; }

}  // namespace kiln
