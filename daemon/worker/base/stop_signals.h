#pragma once

#include <chrono>

// SIGTERM and SIGINT, or Ctrl-C and Ctrl-Break. The first asks a worker to drain, and the second to stop at
// once.
namespace kiln {

// Keeps them for wait_for_stop_signal(). `kiln worker` calls this before it starts a thread.
void hold_stop_signals();
// Takes one signal. False if none came in time.
bool wait_for_stop_signal(std::chrono::milliseconds limit);

}  // namespace kiln
