#pragma once

#include <array>

#include "client/process/hook_messages.h"

namespace kiln::hook {

using KeptDescriptors = std::array<int, kKeptCount>;

// Call before the tool has opened anything.
void note_inherited_descriptors();
// A copy could not go on with such a file.
bool has_open_file_besides(int input);

// Leaves a fork of this process behind, which waits for launchers to resume copies of it. Returns false in
// this process, and true in each copy, which has its own launcher's descriptors and directory by then.
bool leave_paused_fork(const KeptDescriptors& kept, int input);

}  // namespace kiln::hook
