#include <poll.h>
#include <spawn.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <future>
#include <system_error>
#include <thread>

#include "client/channel_posix.h"
#include "client/children_posix.h"
#include "client/process_tree.h"
#include "client/trace/observer.h"
#include "client/traced_run.h"

namespace kiln {
namespace {

using Channels = std::array<Channel, 2>;

// A filter binds one thread and its children, so each child has a thread that starts it and waits.
class FilteredChild {
 public:
  FilteredChild(const CommandLine& command, const Surroundings& surroundings, const Channels& channels)
      : program_(command.program), argv_(command.argv()), environment_{"", surroundings.environment} {
    if (!ended_) throw_errno("cannot create an event");
    envp_ = environment_.argv();
    posix_spawn_file_actions_init(&actions_);
    posix_spawn_file_actions_adddup2(&actions_, channels[0].writer.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions_, channels[1].writer.get(), STDERR_FILENO);
    if (surroundings.changes_directory)
      posix_spawn_file_actions_addchdir_np(&actions_, surroundings.directory.c_str());
    posix_spawnattr_init(&attributes_);
    posix_spawnattr_setsigmask(&attributes_, &children::original_signal_mask());
    posix_spawnattr_setflags(&attributes_, POSIX_SPAWN_SETSIGMASK);
    thread_ = std::jthread([this] { run(); });
  }
  ~FilteredChild() {
    if (thread_.joinable()) thread_.join();
    posix_spawn_file_actions_destroy(&actions_);
    posix_spawnattr_destroy(&attributes_);
  }

  // Invalid if there will be no child.
  Handle take_listener() { return listener_.get_future().get(); }
  // Call after take_listener().
  uint32_t starter() const { return starter_; }
  int ended() const { return ended_.get(); }
  void end() const {
    if (id_ != 0) signal_process_tree(id_, SIGKILL);
  }

  TracedRun result() {
    thread_.join();
    if (error_ != 0) throw CannotStart(error_, std::generic_category(), "cannot run " + program_);
    return {.exit_status = WIFEXITED(status_) ? WEXITSTATUS(status_) : 0,
            .signal = WIFSIGNALED(status_) ? WTERMSIG(status_) : 0,
            .peak_bytes = static_cast<uint64_t>(usage_.ru_maxrss) * 1024};
  }

 private:
  void run() {
    starter_ = gettid();
    Handle listener = install_syscall_filter();
    const bool is_filtered = static_cast<bool>(listener);
    listener_.set_value(std::move(listener));
    if (!is_filtered) return;
    pid_t id = 0;
    children::start([&] {
      error_ = posix_spawn(&id, program_.c_str(), &actions_, &attributes_, argv_.data(), envp_.data());
    });
    if (error_ == 0) {
      id_ = id;
      TEMP_FAILURE_RETRY(wait4(id, &status_, 0, &usage_));
      id_ = 0;
    }
    children::finish();
    eventfd_write(ended_.get(), 1);
  }

  std::string program_;
  std::vector<char*> argv_;
  CommandLine environment_;
  std::vector<char*> envp_;
  posix_spawn_file_actions_t actions_{};
  posix_spawnattr_t attributes_{};
  std::promise<Handle> listener_;
  Handle ended_{eventfd(0, EFD_CLOEXEC)};
  std::atomic<pid_t> id_ = 0;
  uint32_t starter_ = 0;
  int error_ = 0;
  int status_ = 0;
  rusage usage_{};
  std::jthread thread_;
};

void serve_until_exit(const FilteredChild& child, Observer& observer, Channels& channels,
                      OutputCapture& capture, const std::atomic<bool>* cancelled) {
  const int timeout_ms = cancelled == nullptr ? -1 : 50;
  for (;;) {
    std::array<pollfd, 4> waiting = {{{observer.descriptor(), POLLIN, 0},
                                      {channels[0].reader.get(), POLLIN, 0},
                                      {channels[1].reader.get(), POLLIN, 0},
                                      {child.ended(), POLLIN, 0}}};
    poll(waiting.data(), waiting.size(), timeout_ms);
    if ((waiting[0].revents & POLLIN) != 0) observer.answer_one();
    if (waiting[1].revents != 0) channels[0].read_into(capture);
    if (waiting[2].revents != 0) channels[1].read_into(capture);
    if (waiting[3].revents != 0) return;
    if (cancelled != nullptr && *cancelled) {
      observer.call_off();
      child.end();
    }
  }
}

// The thread still has the filter as it ends, and the C library may open a file when it frees its memory.
void serve_until_starter_is_gone(const FilteredChild& child, Observer& observer) {
  while (tgkill(getpid(), static_cast<pid_t>(child.starter()), 0) == 0) {
    pollfd waiting{observer.descriptor(), POLLIN, 0};
    poll(&waiting, 1, 1);
    if ((waiting.revents & POLLIN) != 0) observer.answer_one();
    if ((waiting.revents & POLLHUP) != 0) return;
  }
}

}  // namespace

// A signal can interrupt a call that waits for the tracer, which programs do not expect of stat().
// Shells then report a command as missing.
bool TracedRun::may_have_failed_by_tracing() const {
  return failed() && !text_overflowed &&
         (exit_status == 126 || exit_status == 127 || printed("Interrupted system call"));
}

std::optional<TracedRun> run_traced(const CommandLine& command, const Surroundings& surroundings,
                                    AccessLog& log) {
  const auto start = std::chrono::steady_clock::now();
  Channels channels = {Channel(false), Channel(true)};
  FilteredChild child(command, surroundings, channels);
  Handle listener = child.take_listener();
  if (!listener) return std::nullopt;

  Observer observer(std::move(listener), child.starter(), surroundings.directory, log);
  OutputCapture capture;
  serve_until_exit(child, observer, channels, capture, surroundings.cancelled);
  serve_until_starter_is_gone(child, observer);
  TracedRun run = child.result();
  for (Channel& channel : channels) {
    channel.writer.close();  // A terminal hands over its last bytes for certain only once it is closed.
    while (channel.read_into(capture)) {
    }
  }
  if (surroundings.cancelled == nullptr || !*surroundings.cancelled) observer.release_stragglers();
  if (!run.failed()) run.lost_output = observer.lost_output();
  run.text = capture.take();
  run.text_overflowed = capture.overflowed();
  run.duration_us = (std::chrono::steady_clock::now() - start) / std::chrono::microseconds(1);
  return run;
}

}  // namespace kiln
