#pragma once

#include <cstdint>

#include "common/os/files.h"

namespace kiln {

enum class Action {
  Resolve,
  Probe,
  Inspect,
  Open,
  OpenHow,
  Write,
  Update,
  Remove,
  Rename,
  ChangeDirectory,
  Connect,
  Start,
  AskHost,
  WriteBytes,
  WriteVector,
  Exit,
  Opaque
};

struct SyscallRow {
  int number;
  Action action;
  // Positions among the arguments; -1 if there is none. A second path follows the first.
  int directory = -1;
  int path = -1;
  int flags = -1;
  bool follows_link = true;  // Unless its flags say otherwise.
};

// Null for a call of another architecture, whose numbers mean other things.
const SyscallRow* find_syscall(uint32_t architecture, int number);

// Makes this thread and its future children wait at each call in the table until the returned
// listener answers. Invalid if the system does not allow it.
Handle install_syscall_filter();

}  // namespace kiln
