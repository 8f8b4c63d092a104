#include <poll.h>
#include <spawn.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <future>
#include <system_error>
#include <thread>

#include "client/observe/close_watch.h"
#include "client/observe/observer.h"
#include "client/observe/syscall_listener.h"
#include "client/process/channel_posix.h"
#include "client/process/children_posix.h"
#include "client/process/process_tree.h"

namespace kiln {
namespace {

using Channels = std::array<Channel, 2>;

// A filter binds one thread and its children, so each child has a thread that starts it and waits.
class FilteredChild {
 public:
  FilteredChild(const ProcessSpec& process, const Channels& channels)
      : program_(process.line.program), argv_(process.line.argv()), environment_{"", process.environment} {
    if (!ended_) throw_errno("cannot create an event");
    envp_ = environment_.argv();
    posix_spawn_file_actions_init(&actions_);
    posix_spawn_file_actions_adddup2(&actions_, channels[0].writer.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions_, channels[1].writer.get(), STDERR_FILENO);
    if (process.changes_directory) posix_spawn_file_actions_addchdir_np(&actions_, process.directory.c_str());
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

  ProcessResult result() {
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

// Returns whether it had to end the child.
bool serve_until_exit(const FilteredChild& child, SyscallListener& listener, Channels& channels,
                      OutputCapture& capture, const std::function<void()>& on_closed, CloseWatch& closing,
                      const std::stop_token& stop) {
  constexpr int kKillAgainMs = 50;
  const Handle stopped(eventfd(0, EFD_CLOEXEC));
  const std::stop_callback on_stop(stop, [&] { eventfd_write(stopped.get(), 1); });
  for (bool is_ending = false;;) {
    std::array<pollfd, 6> waiting = {{{listener.descriptor(), POLLIN, 0},
                                      {channels[0].reader.get(), POLLIN, 0},
                                      {channels[1].reader.get(), POLLIN, 0},
                                      {child.ended(), POLLIN, 0},
                                      {closing.descriptor(), POLLIN, 0},
                                      {is_ending ? -1 : stopped.get(), POLLIN, 0}}};
    poll(waiting.data(), waiting.size(), is_ending ? kKillAgainMs : -1);
    if ((waiting[0].revents & POLLIN) != 0) listener.answer_one();
    if (waiting[1].revents != 0) channels[0].read_into(capture);
    if (waiting[2].revents != 0) channels[1].read_into(capture);
    if (waiting[3].revents != 0) return is_ending;
    if (waiting[4].revents != 0 && closing.take_events()) on_closed();
    if (!stop.stop_requested()) continue;
    if (!std::exchange(is_ending, true)) listener.call_off();
    child.end();
  }
}

// The thread still has the filter as it ends, and the C library may open a file when it frees its memory.
void serve_until_starter_is_gone(const FilteredChild& child, SyscallListener& listener) {
  while (tgkill(getpid(), static_cast<pid_t>(child.starter()), 0) == 0) {
    pollfd waiting{listener.descriptor(), POLLIN, 0};
    poll(&waiting, 1, 1);
    if ((waiting.revents & POLLIN) != 0) listener.answer_one();
    if ((waiting.revents & POLLHUP) != 0) return;
  }
}

class SeccompObserver final : public Observer {
  pb::ObserverKind kind() const override { return pb::SYSTEM_CALLS; }
  bool is_watching_us() const override { return SyscallListener::is_listening_to_us(); }

  std::optional<ProcessResult> run(const ProcessSpec& process, AccessLog& log,
                                   const std::stop_token& stop) const override {
    Channels channels = {Channel(false), Channel(true)};
    CloseWatch closing(process.early_outputs);
    FilteredChild child(process, channels);
    Handle descriptor = child.take_listener();
    if (!descriptor) return std::nullopt;

    SyscallListener listener(std::move(descriptor), child.starter(), process.directory,
                             process.unobserved_programs, log);
    OutputCapture capture;
    const bool was_ended =
        serve_until_exit(child, listener, channels, capture, process.on_early_outputs, closing, stop);
    serve_until_starter_is_gone(child, listener);
    ProcessResult run = child.result();
    for (Channel& channel : channels) {
      channel.writer.close();  // A terminal hands over its last bytes for certain only once it is closed.
      while (channel.read_into(capture)) {
      }
    }

    if (!was_ended) listener.release_stragglers();
    if (was_ended || !run.failed()) run.lost_output = listener.lost_output();
    run.was_ended = was_ended;
    run.text = capture.take();
    run.text_overflowed = capture.overflowed();
    // A signal can interrupt a call that waits for the listener, which programs do not expect of stat().
    // Shells then report a command as missing.
    run.may_be_observers_fault =
        run.failed() && !run.text_overflowed &&
        (run.exit_status == 126 || run.exit_status == 127 || run.printed("Interrupted system call"));
    return run;
  }
};

}  // namespace

Observers system_observers() {
  static const SeccompObserver seccomp;
  static const std::array<const Observer*, 1> observers = {&seccomp};
  return observers;
}

}  // namespace kiln
