#include <poll.h>
#include <spawn.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <system_error>
#include <thread>

#include "client/process_tree.h"
#include "client/trace/observer.h"
#include "client/traced_run.h"

namespace kiln {
namespace {

using Channels = std::array<Channel, 2>;

// While it lives, a child's exit and requests to stop arrive through a descriptor.
class SignalQueue {
 public:
  SignalQueue() {
    // With SIGCHLD ignored, the kernel would discard the compiler's status.
    std::signal(SIGCHLD, SIG_DFL);
    sigset_t wanted;
    sigemptyset(&wanted);
    for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
      struct sigaction current {};
      sigaction(signal, nullptr, &current);
      if (current.sa_handler != SIG_IGN) sigaddset(&wanted, signal);
    }
    queue_ = Handle(signalfd(-1, &wanted, SFD_CLOEXEC));
    if (!queue_) throw_errno("cannot watch signals");
    sigprocmask(SIG_BLOCK, &wanted, &original_);
  }
  ~SignalQueue() { sigprocmask(SIG_SETMASK, &original_, nullptr); }

  int descriptor() const { return queue_.get(); }
  const sigset_t& original_mask() const { return original_; }
  int next() const {
    signalfd_siginfo signal{};
    return read(queue_.get(), &signal, sizeof signal) > 0 ? static_cast<int>(signal.ssi_signo) : 0;
  }

 private:
  Handle queue_;
  sigset_t original_{};
};

struct Child {
  pid_t id = 0;
  Handle listener;
};

Child spawn_filtered(const CommandLine& command, const Channels& channels, const sigset_t& mask) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, channels[0].writer.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, channels[1].writer.get(), STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &mask);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  const std::vector<char*> argv = command.argv();

  // A filter binds one thread and its children, so a thread that ends at once takes it for us.
  Child child;
  int error = 0;
  std::thread([&] {
    child.listener = install_syscall_filter();
    if (!child.listener) return;
    error = posix_spawn(&child.id, command.program.c_str(), &actions, &attributes, argv.data(), environ);
  }).join();
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + command.program);
  return child;
}

// Serves the compiler until it exits, and returns its wait status.
int supervise(pid_t child, Observer& observer, Channels& channels, OutputCapture& capture,
              const SignalQueue& signals, int& interruption) {
  for (int listener = observer.descriptor();;) {
    std::array<pollfd, 4> waiting = {{{listener, POLLIN, 0},
                                      {channels[0].reader.get(), POLLIN, 0},
                                      {channels[1].reader.get(), POLLIN, 0},
                                      {signals.descriptor(), POLLIN, 0}}};
    if (poll(waiting.data(), waiting.size(), -1) < 0) continue;
    if ((waiting[0].revents & POLLIN) != 0) {
      observer.answer_one();
    } else if ((waiting[0].revents & POLLHUP) != 0) {
      listener = -1;
    }
    if (waiting[1].revents != 0) capture.read_from(channels[0]);
    if (waiting[2].revents != 0) capture.read_from(channels[1]);
    if (waiting[3].revents == 0) continue;
    int status = 0;
    if (const int signal = signals.next(); signal != SIGCHLD) {
      interruption = signal;
      signal_process_tree(child, signal);
    } else if (waitpid(child, &status, WNOHANG) == child) {
      return status;
    }
  }
}

}  // namespace

void TracedRun::exit() const {
  if (signal != 0) {
    std::signal(signal, SIG_DFL);
    raise(signal);
  }
  _exit(signal != 0 ? 128 + signal : exit_status);
}

std::optional<TracedRun> run_traced(const CommandLine& command, const std::string& directory) {
  const auto start = std::chrono::steady_clock::now();
  AccessLog log;
  Channels channels = {Channel(false), Channel(true)};
  const SignalQueue signals;
  Child child = spawn_filtered(command, channels, signals.original_mask());
  if (!child.listener) return std::nullopt;
  for (Channel& channel : channels) channel.writer.close();

  Observer observer(std::move(child.listener), directory, log);
  OutputCapture capture;
  TracedRun run;
  const int status = supervise(child.id, observer, channels, capture, signals, run.signal);
  for (Channel& channel : channels) {
    while (capture.read_from(channel)) {
    }
  }
  observer.release_stragglers();

  run.interrupted = run.signal != 0;
  if (WIFEXITED(status)) run.exit_status = WEXITSTATUS(status);
  if (WIFSIGNALED(status) && !run.interrupted) run.signal = WTERMSIG(status);
  run.text = capture.take();
  run.text_overflowed = capture.overflowed();
  run.duration_us = (std::chrono::steady_clock::now() - start) / std::chrono::microseconds(1);
  run.trace = log.take();
  return run;
}

}  // namespace kiln
