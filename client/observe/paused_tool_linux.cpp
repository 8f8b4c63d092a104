#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <array>
#include <csignal>

#include "client/observe/paused_tool.h"
#include "client/observe/tracee.h"
#include "common/base/digest.h"
#include "common/base/path_map.h"

namespace kiln {
namespace {

using hook::Word;

// It answers at once, unless it serves another compile.
constexpr int64_t kPatienceNs = kSecondNs / 2;

std::string proc_file(const std::string& path) {
  try {
    return read_file("/proc/" + path, 1 << 20);
  } catch (const std::system_error&) {
    return "";
  }
}

// Build tools and shells change these from run to run, and no front end reads them.
bool is_bookkeeping(std::string_view assignment) {
  constexpr std::array kNames = {"KILN_BUILD", "MAKEFLAGS", "MFLAGS", "OLDPWD", "SHLVL", "_"};
  return contains(kNames, assignment.substr(0, assignment.find('=')));
}

// All that a child of ours would inherit, and a copy has from the first launcher instead.
std::string surroundings_of(const ProcessSpec& process) {
  constexpr std::array kOfStatus = {"Umask", "Uid",    "Gid",          "Groups",
                                    "Cap",   "SigIgn", "Cpus_allowed", "Mems_allowed"};
  Hasher hasher;
  for (const std::string& assignment : process.environment) {
    if (!is_bookkeeping(assignment)) hasher.add_field(assignment);
  }
  const std::string status = proc_file("thread-self/status");
  for (const std::string_view line : split(status, '\n')) {
    const auto is_it = [&](const char* label) { return line.starts_with(label); };
    if (std::ranges::any_of(kOfStatus, is_it) || is_it("Seccomp")) hasher.add_field(line);
  }
  for (const char* file :
       {"self/cgroup", "self/limits", "self/attr/current", "self/personality", "self/mountinfo"})
    hasher.add_field(proc_file(file));
  for (const DirectoryEntry& space : list_directory("/proc/self/ns"))
    hasher.add_field(link_target("/proc/self/ns/" + space.name).value_or(""));
  hasher.add_field(std::to_string(getpriority(PRIO_PROCESS, 0)) + ' ' +
                   std::to_string(sched_getscheduler(0)));
  hasher.add_field(describe_terminal());
  const FileStat launcher = stat_file("/proc/self/exe").value_or(FileStat{});
  hasher.add_field(std::to_string(launcher.inode) + ' ' + std::to_string(launcher.changed_ns));
  return hasher.finish().raw();
}

std::string digest_of_beginning(const std::string& path, uint64_t size) {
  return digest_of(read_range(open_for_reading(path), 0, size)).raw();
}

// Drops the looks that a copy does not depend on. False if the tool has done what a copy could not go on
// from.
bool keep_lasting_looks(pb::Trace& trace, const std::string& input) {
  pb::Trace lasting;
  for (const pb::Access& access : trace.accesses()) {
    const bool is_change = access.written() || access.appended() || access.removed();
    // It may reserve a temporary name with an empty file.
    if (is_change && !access.has_stamp() && stat_file(access.path()).value_or(FileStat{}).size == 0) continue;
    if (access.path() == input) continue;
    if (is_change || is_within(access.path(), kScratch)) return false;
    *lasting.add_accesses() = access;
  }
  trace.mutable_accesses()->Swap(lasting.mutable_accesses());
  return trace.gap() == pb::Trace::NONE && trace.programs_size() == 1 && !trace.programs(0).is_script();
}

bool still_holds(const pb::Access& access) {
  return is_within(access.path(), "/proc") || is_within(access.path(), "/sys") || is_still_so(access);
}

void set_oom_score(pid_t process, std::string_view score) {
  append_to_file("/proc/" + std::to_string(process) + "/oom_score_adj", score);
}

// A paused tool cannot remove its own socket.
void remove_idle_sockets(const Endpoint& place) {
  const std::string path = place.socket_path();
  const std::string directory(parent_of(path));
  const std::string_view family = base_name(path).substr(0, base_name(path).rfind('-') + 1);
  for (const DirectoryEntry& entry : list_directory(directory)) {
    const std::optional<FileStat> stamp = lstat_file(join_path(directory, entry.name));
    if (entry.name.starts_with(family) && stamp &&
        wall_clock_ns() - stamp->modified_ns > kSecondNs * 60 * 2 * hook::kIdleMinutes)
      remove_file(join_path(directory, entry.name));
  }
}

class Copy final : public ObservedChild {
 public:
  Copy(int session, Handle listener) : session_(session), listener_(std::move(listener)) {}

  Handle take_listener() override { return std::move(listener_); }
  uint32_t starter() const override { return 0; }
  int ended() const override { return session_; }
  void end() override {
    if (!std::exchange(was_stopped_, true)) hook::send(session_, {Word::Stop});
  }
  ProcessResult result() override {
    hook::Message message;
    if (!hook::receive(session_, message) || message.word != Word::Ended) return {.signal = SIGKILL};
    return result_of(message.status, message.peak_kilobytes);
  }

 private:
  const int session_;
  Handle listener_;
  bool was_stopped_ = false;
};

}  // namespace

std::optional<PausedTool> PausedTool::find(const ProcessSpec& process) try {
  const FrontEnd& front_end = process.front_end.value();
  const Endpoint& place = front_end.pause.value().place;
  Handle session = place.connect(kPatienceNs).take_handle();
  hook::Message hello;
  std::array descriptors = {-1, -1};
  if (!session || !hook::receive(session.get(), hello, descriptors)) return std::nullopt;
  Handle listener(descriptors[0]);
  const Handle saved(descriptors[1]);
  pb::PausedState state;
  if (!saved || !state.ParseFromString(read_range(saved, 0, stat_file(saved).size)) ||
      state.surroundings() != surroundings_of(process) ||
      !std::ranges::all_of(state.trace().accesses(), still_holds) ||
      state.beginning() != digest_of_beginning(front_end.input, state.offset()))
    return std::nullopt;
  utimensat(AT_FDCWD, place.socket_path().c_str(), nullptr, 0);
  // A large process takes a while to fork.
  const timeval longer{10, 0};
  setsockopt(session.get(), SOL_SOCKET, SO_RCVTIMEO, &longer, sizeof longer);
  return PausedTool(std::move(session), std::move(listener), std::move(state));
} catch (const std::runtime_error&) {
  return std::nullopt;
}

std::optional<PausedTool> PausedTool::leave(const ProcessSpec& process, pid_t tool, pb::PausedState state,
                                            int listener, const HookLink& link) try {
  const FrontEnd& front_end = process.front_end.value();
  const Pause& pause = front_end.pause.value();
  const Tracee tracee(tool);
  // A fork would have only the calling thread.
  if (list_directory(tracee.entry("task")).size() != 1 ||
      !keep_lasting_looks(*state.mutable_trace(), front_end.input))
    return std::nullopt;
  const Handle lease = pause.borrow_memory(tracee.resident_bytes());
  if (!lease) return std::nullopt;

  state.set_surroundings(surroundings_of(process));
  state.set_offset(pause.offset);
  state.set_beginning(digest_of_beginning(front_end.input, pause.offset));
  state.set_seed_mark(pause.seed_mark);
  remove_idle_sockets(pause.place);
  std::array<Handle, 2> session = socket_pair();
  link.answer(Word::Pause, std::array{session[1].get(), open_directory("/").get(), pause.place.listen().get(),
                                      lease.get(), listener, memory_file(state.SerializeAsString()).get()});
  return PausedTool(std::move(session[0]), Handle(), std::move(state));
} catch (const std::runtime_error&) {
  return std::nullopt;
}

std::unique_ptr<ObservedChild> PausedTool::resume(const ProcessSpec& process, const Channels& channels,
                                                  const HookLink& link) {
  const Handle directory = open_directory(process.changes_directory ? process.directory : ".");
  const std::array fresh = {STDIN_FILENO,     channels[0].writer.get(), channels[1].writer.get(),
                            link.tools_end(), kScratchDescriptor,       directory.get()};
  hook::Message started;
  if (!hook::send(session_.get(), {Word::Resume, getpid()}, fresh) || !hook::receive(session_.get(), started))
    return nullptr;
  set_oom_score(started.process, proc_file("self/oom_score_adj"));
  return std::make_unique<Copy>(session_.get(), Handle(fcntl(listener_.get(), F_DUPFD_CLOEXEC, 0)));
}

void PausedTool::keep() {
  if (!listener_) {
    hook::Message started;
    fcntl(session_.get(), F_SETFL, O_NONBLOCK);
    if (!hook::receive(session_.get(), started)) return;
    set_oom_score(started.process, "1000");  // The kernel's first victim.
  }
  hook::send(session_.get(), {Word::Keep});
}

}  // namespace kiln
