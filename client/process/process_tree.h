#pragma once

namespace kiln {

// Signals a process and all of its descendants, but never the caller. Compiler drivers pass no signal on, and
// a process group of their own would cut them off from the terminal and from the build tool's signals.
void signal_process_tree(int root, int signal);

}  // namespace kiln
