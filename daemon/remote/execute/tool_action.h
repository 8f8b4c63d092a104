#pragma once

#include "daemon/remote/execute/remote_run.h"

namespace kiln {

// A Windows command as an ordinary action: one tool, files that need no others, and relative names.
struct ToolAction {
  PackedAction packed;
  Strings output_names;
  Strings output_paths;  // Where each belongs on this machine.
};

// Throws if the command could give another result that way.
ToolAction make_tool_action(const RemoteRun& run);

}  // namespace kiln
