#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <system_error>

#include "client/observe/observer.h"
#include "client/observe/paused_tool.h"
#include "client/observe/syscall_listener.h"

namespace kiln {
namespace {

using Clock = std::chrono::steady_clock;

uint64_t microseconds_since(Clock::time_point start) {
  return (Clock::now() - start) / std::chrono::microseconds(1);
}

// One process, from its start to its end.
class Run {
 public:
  Run(const ProcessSpec& process, AccessLog& log, const std::stop_token& stop)
      : process_(process), log_(log), on_stop_(stop, [this] { call_off(); }) {}

  std::optional<ProcessResult> to_its_end() {
    start();
    Handle descriptor = child_->take_listener();
    if (!descriptor) return std::nullopt;
    SyscallListener listener(std::move(descriptor), child_->starter(), process_.directory,
                             process_.unobserved_programs, log_);
    if (process_.await_late_input)
      listener.hold_at(process_.late_input, [this] { return await_late_input(); });

    const bool was_ended = serve_until_exit(listener);
    serve_until_starter_is_gone(listener);
    ProcessResult run = child_->result();
    if (thrown_) std::rethrow_exception(thrown_);
    for (Channel& channel : channels_)
      channel.writer.close();  // A terminal hands over its last bytes only then.
    drain_channels();

    // A paused fork has the filter for good.
    if (paused_ && !is_alone()) log_.record_gap(pb::Trace::BACKGROUND_PROCESS);
    if (!was_ended && !paused_) listener.release_stragglers();
    if (!run.failed()) run.lost_output = listener.lost_output();
    run.was_ended = was_ended;
    run.text = capture_.take();
    run.text_overflowed = capture_.overflowed();
    run.held_us = held_us_;
    run.parsing_us = parsing_us_;
    run.resumed_after_us = resumed_after_us_;
    // A signal can interrupt a call that waits for the listener, which programs do not expect of stat().
    // Shells then report a command as missing.
    run.may_be_observers_fault =
        run.failed() && !run.text_overflowed &&
        (run.exit_status == 126 || run.exit_status == 127 || run.printed("Interrupted system call"));
    // The loader says so if it cannot take the hook, as into a program of 32 bits.
    run.may_be_observers_fault |= link_ && run.printed(HookLink::image_path());
    if (paused_ && is_alone() && (run.signal == 0 || was_ended) &&
        pause().may_stay(paused_->state().seed_mark()))
      paused_->keep();
    return run;
  }

 private:
  const FrontEnd& front_end() const { return process_.front_end.value(); }
  const Pause& pause() const { return front_end().pause.value(); }
  // A wrapper may do more after the tool has ended. A copy is listed beside the run that it continues, unless
  // it was called off before its first call.
  bool is_alone() const { return log_.program_count() <= (resumed_after_us_ == 0 ? 1 : 2); }

  void start() {
    try {
      if (process_.front_end || !process_.header_searcher.empty()) link_.emplace();
    } catch (const std::system_error&) {
      link_.reset();  // The tool then runs without the hook.
    }
    if (link_ && process_.front_end && front_end().pause) resume(*link_);
    if (child_) return;
    if (link_ && process_.front_end) link_->set_up(front_end());
    child_ = start_filtered(process_, channels_, link_ ? &*link_ : nullptr);
  }

  void resume(const HookLink& link) {
    std::optional<PausedTool> found = PausedTool::find(process_);
    if (found) child_ = found->resume(process_, channels_, link);
    if (!found || !child_) return;
    log_.continue_from(found->state().trace());
    for (const pb::Text& text : found->state().text()) capture_.add(text.is_stderr(), text.bytes());
    resumed_after_us_ = found->state().duration_us();
    paused_ = std::move(found);
  }

  void call_off() {
    is_called_off_ = true;
    eventfd_write(called_off_.get(), 1);
  }

  // An exception has to wait until the process is gone.
  bool hold(const std::function<bool()>& call) {
    const Clock::time_point start = Clock::now();
    bool answer = false;
    try {
      answer = call();
    } catch (...) {
      thrown_ = std::current_exception();
      call_off();
    }
    held_us_ += microseconds_since(start);
    return answer;
  }

  bool await_late_input() {
    const bool goes_on = hold(process_.await_late_input);
    if (!goes_on) call_off();
    return goes_on;
  }

  uint64_t work_us() const { return resumed_after_us_ + microseconds_since(started_) - held_us_; }

  // Returns whether it had to end the child.
  bool serve_until_exit(SyscallListener& listener) {
    constexpr int kKillAgainMs = 50;
    for (bool is_ending = false;;) {
      std::array<pollfd, 6> waiting = {{{listener.descriptor(), POLLIN, 0},
                                        {channels_[0].reader.get(), POLLIN, 0},
                                        {channels_[1].reader.get(), POLLIN, 0},
                                        {child_->ended(), POLLIN, 0},
                                        {link_ && !is_ending ? link_->descriptor() : -1, POLLIN, 0},
                                        {is_ending ? -1 : called_off_.get(), POLLIN, 0}}};
      poll(waiting.data(), waiting.size(), is_ending ? kKillAgainMs : -1);
      if ((waiting[0].revents & POLLIN) != 0) listener.answer_one();
      if (waiting[1].revents != 0) channels_[0].read_into(capture_);
      if (waiting[2].revents != 0) channels_[1].read_into(capture_);
      if (waiting[3].revents != 0) return is_called_off_;
      if (waiting[4].revents != 0 && link_) answer_hook(*link_, listener);
      if (!is_called_off_) continue;
      if (!std::exchange(is_ending, true)) listener.call_off();
      child_->end();
    }
  }

  void answer_hook(HookLink& link, const SyscallListener& listener) {
    using enum hook::Word;
    const std::optional<hook::Message> message = link.receive();
    if (!message) return;
    const bool counts = is_alone();
    if (counts && message->word == AtPausePoint && front_end().pause) {
      paused_ = leave_fork(message->process, link, listener);
      if (paused_) return;
    }
    if (counts && message->word == ParsingDone && parsing_us_ == 0) {
      parsing_us_ = work_us();
      return link.answer(hold(front_end().on_parsed) ? Stop : GoOn);
    }
    link.answer(counts && message->word == WroteIr && hold(front_end().on_ir) ? Stop : GoOn);
  }

  std::optional<PausedTool> leave_fork(pid_t tool, const HookLink& link, const SyscallListener& listener) {
    drain_channels();
    if (capture_.overflowed()) return std::nullopt;
    pb::PausedState state;
    *state.mutable_trace() = log_.so_far();
    *state.mutable_text() = capture_.so_far();
    state.set_duration_us(work_us());
    return PausedTool::leave(process_, tool, std::move(state), listener.descriptor(), link);
  }

  void drain_channels() {
    for (Channel& channel : channels_) {
      while (channel.read_into(capture_)) {
      }
    }
  }

  // The thread still has the filter as it ends, and the C library may open a file when it frees its memory.
  void serve_until_starter_is_gone(SyscallListener& listener) const {
    while (tgkill(getpid(), static_cast<pid_t>(child_->starter()), 0) == 0) {
      pollfd waiting{listener.descriptor(), POLLIN, 0};
      poll(&waiting, 1, 1);
      if ((waiting.revents & POLLIN) != 0) listener.answer_one();
      if ((waiting.revents & POLLHUP) != 0) return;
    }
  }

  const ProcessSpec& process_;
  AccessLog& log_;
  const Clock::time_point started_ = Clock::now();
  std::atomic<bool> is_called_off_ = false;
  const Handle called_off_{eventfd(0, EFD_CLOEXEC)};
  const std::stop_callback<std::function<void()>> on_stop_;
  Channels channels_ = {Channel(false), Channel(true)};
  OutputCapture capture_;
  std::optional<HookLink> link_;
  std::optional<PausedTool> paused_;
  std::unique_ptr<ObservedChild> child_;
  std::exception_ptr thrown_;
  uint64_t held_us_ = 0;
  uint64_t parsing_us_ = 0;
  uint64_t resumed_after_us_ = 0;
};

class SeccompObserver final : public Observer {
  pb::ObserverKind kind() const override { return pb::SYSTEM_CALLS; }
  bool is_watching_us() const override { return SyscallListener::is_listening_to_us(); }

  std::optional<ProcessResult> run(const ProcessSpec& process, AccessLog& log,
                                   const std::stop_token& stop) const override {
    return Run(process, log, stop).to_its_end();
  }
};

}  // namespace

Observers system_observers() {
  static const SeccompObserver seccomp;
  static const std::array<const Observer*, 1> observers = {&seccomp};
  return observers;
}

}  // namespace kiln
