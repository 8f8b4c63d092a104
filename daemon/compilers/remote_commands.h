#pragma once

#include "daemon/model/invocation.h"
#include "proto/local.pb.h"

namespace kiln {

// Cheap commands whose traces show which files a compile will need on a worker.
struct RemoteCommands {
  std::vector<Strings> probes;  // They load the tools. Each starts with its program.
  Strings scan;                 // Arguments with which the compiler only reads the headers.
};

// Nothing for a command or step that must run on this machine.
std::optional<RemoteCommands> remote_commands(const pb::Command& command, const Invocation& invocation);

}  // namespace kiln
