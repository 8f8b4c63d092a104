#pragma once

#include <csignal>
#include <functional>
#include <string>

// The launcher's child processes, started from any thread. Once one has been started, a signal to
// stop goes on to all of them, and the launcher dies of it when they have ended.
namespace kiln::children {

// Call on the main thread, before there are others. Returns the signal mask that children get.
const sigset_t& watch_signals();
// Gives them their usual effect again, before this process becomes the compiler.
void unwatch_signals();

// Calls `spawn`, unless the launcher is stopping: then it never returns.
void start(const std::function<void()>& spawn);
// Call after each start(), when its process has ended. Never returns if the launcher is stopping.
void finish();

// While it lives, `action` is done if a signal stops the launcher.
class OnStop {
 public:
  explicit OnStop(std::function<void()> action);
  OnStop(const OnStop&) = delete;
  OnStop& operator=(const OnStop&) = delete;
  ~OnStop();

 private:
  std::function<void()> action_;
};

// Ends this process as a child ended.
[[noreturn]] void exit_like(int exit_status, int signal);

}  // namespace kiln::children
