#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "client/preload/pause.h"

// The paused fork keeps the first launcher's seccomp filter, and nobody listens to that between compiles. So
// it makes no call that the filter reports: it opens no path, writes to no file, and does not even exit.
namespace kiln::hook {
namespace {

using FreshDescriptors = std::array<int, kFreshCount>;

std::array<bool, kLastDescriptor + 1> inherited;

bool is_open(int descriptor) { return fcntl(descriptor, F_GETFD) >= 0; }

[[noreturn]] void die() {
  for (;;) kill(getpid(), SIGKILL);
}

void close_all(std::span<const int> descriptors) {
  for (const int descriptor : descriptors) close(descriptor);
}

void await_keep(int session) {
  // A Stop may have crossed the copy's end.
  for (Message message{Word::Stop}; message.word != Word::Keep;) {
    if (!receive(session, message)) die();
  }
  close(session);
}

int await_launcher(const KeptDescriptors& kept) {
  for (;;) {
    std::array<pollfd, 2> waiting = {{{kept[kListening], POLLIN, 0}, {kept[kLease], POLLIN, 0}}};
    const auto ready = TEMP_FAILURE_RETRY(poll(waiting.data(), waiting.size(), kIdleMinutes * 60'000));
    if (ready <= 0 || waiting[1].revents != 0) die();
    const int session = accept4(kept[kListening], nullptr, nullptr, SOCK_CLOEXEC);
    if (session < 0) die();
    if (send(session, {Word::Hello}, std::array{kept[kListener], kept[kState]})) return session;
    close(session);  // That launcher did not wait.
  }
}

void adopt(const FreshDescriptors& fresh, pid_t launcher) {
  prctl(PR_SET_PTRACER, launcher);  // Under Yama, only an ancestor could read the paths in its calls.
  const bool has_all = dup2(fresh[kStdin], STDIN_FILENO) >= 0 && dup2(fresh[kStdout], STDOUT_FILENO) >= 0 &&
                       dup2(fresh[kStderr], STDERR_FILENO) >= 0 && dup2(fresh[kLink], kLinkDescriptor) >= 0 &&
                       dup2(fresh[kScratchFolder], kLastDescriptor) >= 0 && fchdir(fresh[kDirectory]) == 0;
  if (!has_all) die();
  close_all(fresh);
}

// `alive` hangs up when the copy ends.
void watch_copy(pid_t copy, int alive, int session) {
  send(session, {Word::Started, copy});
  std::array<pollfd, 2> waiting = {{{alive, POLLIN, 0}, {session, POLLIN, 0}}};
  TEMP_FAILURE_RETRY(poll(waiting.data(), waiting.size(), -1));
  if (waiting[0].revents == 0) kill(copy, SIGKILL);
  int status = 0;
  rusage usage{};
  if (TEMP_FAILURE_RETRY(wait4(copy, &status, 0, &usage)) != copy) die();
  send(session, {Word::Ended, copy, status, static_cast<int32_t>(usage.ru_maxrss)});
}

// Returns only in a copy.
void serve(const KeptDescriptors& kept) {
  await_keep(kept[kSession]);
  for (;;) {
    const int session = await_launcher(kept);
    Message order;
    FreshDescriptors fresh{-1};
    std::array<int, 2> alive{};
    if (!receive(session, order, fresh) || order.word != Word::Resume || pipe2(alive.data(), O_CLOEXEC) != 0)
      die();
    const pid_t copy = fork();
    if (copy < 0) die();
    if (copy == 0) {
      close_all(std::span(kept).subspan(kRoot));
      close_all(std::array{session, alive[0]});
      return adopt(fresh, order.process);
    }
    close_all(fresh);
    close(alive[1]);
    watch_copy(copy, alive[0], session);
    close(alive[0]);
    await_keep(session);
  }
}

}  // namespace

void note_inherited_descriptors() {
  for (int descriptor = 0; descriptor <= kLastDescriptor; ++descriptor)
    inherited[descriptor] = is_open(descriptor);
}

bool has_open_file_besides(int input) {
  for (int descriptor = 0; descriptor <= kLastDescriptor; ++descriptor) {
    const bool is_standard = descriptor <= STDERR_FILENO;
    if (is_standard ? !inherited[descriptor]
                    : descriptor != input && !inherited[descriptor] && is_open(descriptor))
      return true;
  }
  return false;
}

bool leave_paused_fork(const KeptDescriptors& kept, int input) {
  if (const pid_t between = fork(); between != 0) {
    close_all(kept);
    if (between > 0) TEMP_FAILURE_RETRY(waitpid(between, nullptr, 0));
    return false;
  }
  // It holds none of the build's pipes or directories. Their numbers stay taken, for the copies.
  inherited[input] = true;
  for (int descriptor = 0; descriptor <= kLastDescriptor; ++descriptor) {
    if (inherited[descriptor]) dup2(kept[kRoot], descriptor);
  }
  if (setsid() < 0 || fchdir(kept[kRoot]) != 0) die();
  // A second fork, so that it is not the tool's child and outlives a kill of that.
  if (const pid_t paused = fork(); paused != 0) {
    if (paused > 0) send(kept[kSession], {Word::Started, paused});
    die();
  }
  serve(kept);
  return true;
}

}  // namespace kiln::hook
