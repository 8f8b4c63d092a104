#include <fcntl.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "client/trace/observer.h"
#include "client/traced_run.h"
#include "common/environment.h"
#include "common/roots.h"

namespace kiln {
namespace {

// No such file exists. Only an observer says that it does.
constexpr const char* kTracingQuestion = "/proc/self/kiln-is-tracing";

void reply(int listener, uint64_t id, bool let_through) {
  seccomp_notif_resp response{.id = id};
  if (let_through) response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
  TEMP_FAILURE_RETRY(ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response));
}

// Lets calls through until no process is left, or until `timeout_ms` pass without a call.
bool drain(int listener, int timeout_ms, int max_calls) {
  for (pollfd waiting{listener, POLLIN, 0}; TEMP_FAILURE_RETRY(poll(&waiting, 1, timeout_ms)) > 0;) {
    if ((waiting.revents & POLLIN) == 0) return true;
    if (max_calls-- == 0) break;
    seccomp_notif call{};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) == 0) reply(listener, call.id, true);
  }
  return false;
}

}  // namespace

bool is_being_traced() { return access(kTracingQuestion, F_OK) == 0; }

void Observer::answer_one() {
  seccomp_notif call{};
  if (ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) return;  // The caller was killed.
  reply(listener_.get(), call.id, !observe(call));
}

void Observer::release_stragglers() {
  constexpr int kGraceMs = 20;
  if (drain(listener_.get(), kGraceMs, 0)) return;
  log_.record_gap(pb::Trace::BACKGROUND_PROCESS);
  if (fork() != 0) return;
  // Hold none of the build's pipes or directories.
  if (setsid() < 0 || chdir("/") != 0 || dup2(listener_.get(), STDIN_FILENO) < 0) _exit(1);
  closefrom(STDIN_FILENO + 1);
  while (!drain(STDIN_FILENO, -1, INT32_MAX)) {
  }
  _exit(0);
}

bool Observer::observe(const seccomp_notif& call) {
  const SyscallRow* row = find_syscall(call.data.arch, call.data.nr);
  if (!started_ && row != nullptr && row->action == Action::ChangeDirectory) return false;
  started_ = true;
  const Tracee tracee(call.pid);
  const uint32_t program = identify(call.pid, row != nullptr && row->action == Action::Start);
  // It talks to the GPU's driver for -arch=native, and the key holds its answer.
  if (base_name(images_[call.pid].started_as) == "__nvcc_device_query") return false;
  if (row == nullptr || row->action == Action::Opaque) {
    log_.record_gap(pb::Trace::UNSEEN_ACCESS);
    return false;
  }
  if (row->action == Action::Connect) observe_connect(tracee, call.data.args[1], call.data.args[2]);
  const std::optional<std::string> path = path_argument(call, row->directory, row->path);
  any_changed_directory_ |= row->action == Action::ChangeDirectory;
  if (!path) return false;
  if (*path == kTracingQuestion) return true;

  switch (row->action) {
    case Action::Open:
      observe_open(*path, call.data.args[row->flags], program);
      break;
    case Action::OpenHow: {
      uint64_t flags = 0;  // The first member of struct open_how.
      if (!tracee.read(call.data.args[row->flags], &flags, sizeof flags))
        log_.record_gap(pb::Trace::UNSEEN_ACCESS);
      observe_open(*path, flags, program);
      break;
    }
    case Action::Write:
      log_.record(*path, Use::Write, program);
      break;
    case Action::Update:
      log_.record(*path, Use::Update, program);
      break;
    case Action::Remove:
      log_.record(*path, Use::Remove, program);
      break;
    case Action::Rename: {
      log_.record(*path, Use::Read, program);
      log_.record(*path, Use::Remove, program);
      const bool relative = row->directory >= 0;
      const auto target = path_argument(call, relative ? row->path + 1 : -1, row->path + (relative ? 2 : 1));
      if (target) log_.record(*target, Use::Write, program);
      break;
    }
    default:
      observe_probe(*path, program);
  }
  return false;
}

// Before glibc 2.33, realpath() calls lstat() at each level, and so reaches the scratch directory's random
// name.
void Observer::observe_probe(const std::string& path, uint32_t program) {
  if (path.starts_with("/proc/") && path.ends_with("/fd/" + std::to_string(kScratchDescriptor)))
    real_scratch_ = link_target(path);
  if (!real_scratch_ || !is_within(path, *real_scratch_)) log_.record(path, Use::Probe, program);
}

void Observer::observe_open(const std::string& path, uint64_t flags, uint32_t program) {
  const auto has = [&](uint64_t flag) { return (flags & flag) == flag; };
  Use use = Use::Read;
  if (has(O_PATH) || has(O_TMPFILE)) {
    use = Use::Probe;
  } else if (has(O_DIRECTORY)) {
    use = Use::List;
  } else if (has(O_CREAT | O_TRUNC) || has(O_CREAT | O_EXCL)) {
    use = Use::Write;
  } else if (has(O_APPEND)) {
    use = Use::Append;
  } else if (has(O_CREAT) || ((flags & O_ACCMODE) != O_RDONLY && stamp_of(path))) {
    use = Use::Update;
  }
  log_.record(path, use, program);
}

void Observer::observe_connect(const Tracee& tracee, uint64_t address, uint64_t size) {
  sockaddr_un peer{};
  const bool is_local =
      tracee.read(address, &peer, std::min<size_t>(size, sizeof peer - 1)) && peer.sun_family == AF_UNIX;
  // glibc asks the name cache whenever a shell looks up its user.
  if (!is_local || !std::string_view(peer.sun_path).ends_with("/nscd/socket")) {
    log_.record_gap(pb::Trace::USED_SOCKET);
  }
}

uint32_t Observer::identify(uint32_t thread, bool may_be_new) {
  const auto known = images_.find(thread);
  if (known != images_.end() && !may_be_new) return known->second.program;

  const Tracee tracee(thread);
  const std::optional<std::string> spelled = tracee.started_as();
  const std::optional<std::string> executable = tracee.link("exe");
  const std::optional<std::string> directory = directory_of(tracee);
  if (!spelled || !executable || !directory) {
    log_.record_gap(pb::Trace::UNSEEN_ACCESS);
    return 0;
  }
  if (known != images_.end() && known->second.started_as == *spelled) return known->second.program;
  // A thread or a fork: its first call is not the one that a new program makes.
  if (const auto parent = last_program_started_as_.find(*spelled);
      !may_be_new && parent != last_program_started_as_.end()) {
    images_[thread] = {*spelled, parent->second};
    return parent->second;
  }

  const std::string path = absolute_path(*directory, *spelled);
  const bool is_script = stamp_of(path) != stamp_of(*executable);
  const uint32_t program = log_.add_program(base_name(path), is_script);
  images_[thread] = {*spelled, program};
  last_program_started_as_[*spelled] = program;
  log_.record(path, Use::Read, program);
  log_.record(*executable, Use::Read, program);
  if (is_script) {
    const std::string interpreter = tracee.arguments().front();
    if (interpreter.starts_with('/')) log_.record(interpreter, Use::Read, program);
  }
  record_path_search(tracee, path, program);
  return program;
}

// execvp tries each directory on PATH with execve, which the filter does not report.
void Observer::record_path_search(const Tracee& tracee, const std::string& found, uint32_t program) {
  const Strings assignments = tracee.environment();
  const Strings directories = Environment(assignments).search_path(directory_of(tracee).value_or(directory_));
  const auto last = std::ranges::find(directories, parent_of(found));
  if (last == directories.end()) return;
  for (auto directory = directories.begin(); directory != last; ++directory) {
    log_.record(join_path(*directory, base_name(found)), Use::Probe, program);
  }
}

std::optional<std::string> Observer::directory_of(const Tracee& tracee) const {
  return any_changed_directory_ ? tracee.link("cwd") : directory_;
}

std::optional<std::string> Observer::path_argument(const seccomp_notif& call, int directory, int path) {
  if (path < 0 || call.data.args[path] == 0) return std::nullopt;
  const Tracee tracee(call.pid);
  const std::optional<std::string> spelled = tracee.read_string(call.data.args[path]);
  if (spelled && spelled->empty()) return std::nullopt;
  if (spelled && spelled->starts_with('/')) return absolute_path("/", *spelled);
  const int descriptor = directory < 0 ? AT_FDCWD : static_cast<int>(call.data.args[directory]);
  const std::optional<std::string> base =
      descriptor == AT_FDCWD ? directory_of(tracee) : tracee.link("fd/" + std::to_string(descriptor));
  if (spelled && base) return absolute_path(*base, *spelled);
  log_.record_gap(pb::Trace::UNSEEN_ACCESS);
  return std::nullopt;
}

}  // namespace kiln
