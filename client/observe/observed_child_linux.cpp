#include <spawn.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <thread>

#include "client/observe/hook_link.h"
#include "client/observe/observed_child.h"
#include "client/observe/syscall_filter.h"
#include "client/process/children_posix.h"
#include "client/process/hook_messages.h"
#include "client/process/process_tree.h"

namespace kiln {
namespace {

// A filter binds one thread and its children, so each child has a thread that starts it and waits.
class FilteredChild final : public ObservedChild {
 public:
  FilteredChild(const ProcessSpec& process, const Channels& channels, const HookLink* link)
      : program_(process.line.program), argv_(process.line.argv()), environment_{"", process.environment} {
    if (!ended_) throw_errno("cannot create an event");
    posix_spawn_file_actions_init(&actions_);
    posix_spawn_file_actions_adddup2(&actions_, channels[0].writer.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions_, channels[1].writer.get(), STDERR_FILENO);
    if (process.changes_directory) posix_spawn_file_actions_addchdir_np(&actions_, process.directory.c_str());
    if (link != nullptr) {
      HookLink::add_preload(environment_.arguments);
      if (!process.header_searcher.empty())
        environment_.arguments.push_back(std::string(hook::kSearcherVariable) + '=' +
                                         process.header_searcher);
      posix_spawn_file_actions_adddup2(&actions_, link->image(), hook::kImageDescriptor);
      posix_spawn_file_actions_adddup2(&actions_, link->tools_end(), hook::kLinkDescriptor);
      posix_spawn_file_actions_addclosefrom_np(&actions_, hook::kLastDescriptor + 1);
    }
    envp_ = environment_.argv();
    posix_spawnattr_init(&attributes_);
    posix_spawnattr_setsigmask(&attributes_, &children::original_signal_mask());
    posix_spawnattr_setflags(&attributes_, POSIX_SPAWN_SETSIGMASK);
    thread_ = std::jthread([this] { run(); });
  }
  ~FilteredChild() override {
    if (thread_.joinable()) thread_.join();
    posix_spawn_file_actions_destroy(&actions_);
    posix_spawnattr_destroy(&attributes_);
  }

  Handle take_listener() override { return listener_.get_future().get(); }
  uint32_t starter() const override { return starter_; }
  int ended() const override { return ended_.get(); }
  void end() override {
    if (id_ != 0) signal_process_tree(id_, SIGKILL);
  }

  ProcessResult result() override {
    thread_.join();
    if (error_ != 0) throw CannotStart(error_, std::generic_category(), "cannot run " + program_);
    return result_of(status_, usage_.ru_maxrss);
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

}  // namespace

ProcessResult result_of(int wait_status, uint64_t peak_kilobytes) {
  return {.exit_status = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 0,
          .signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0,
          .peak_bytes = peak_kilobytes * 1024};
}

std::unique_ptr<ObservedChild> start_filtered(const ProcessSpec& process, const Channels& channels,
                                              const HookLink* link) {
  return std::make_unique<FilteredChild>(process, channels, link);
}

}  // namespace kiln
