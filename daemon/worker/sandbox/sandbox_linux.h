#pragma once

#include "daemon/worker/sandbox/sandbox.h"

namespace kiln {

inline std::string input_directory(const CheckedCommand& command) {
  return command.inputs_are_root ? "/" : "/work";
}

// The system's directories, which an ordinary action can read.
const Strings& shared_system_paths();

struct Bubblewrap {
  // Makes this process the one that reaps what bubblewrap leaves behind.
  static void adopt_orphans();
  // The sandbox dies with the thread that started it.
  std::unique_ptr<Sandbox> operator()(const SandboxView& view, const CheckedCommand& command,
                                      const ActionLimits& limits) const;

  std::string program;
  bool disables_user_namespaces = false;  // Needs version 0.8 and a writable /proc/sys.
};

}  // namespace kiln
