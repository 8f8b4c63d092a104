#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "client/observe/access_log.h"
#include "client/observe/guardian.h"
#include "client/observe/output_audit.h"
#include "client/observe/path_views.h"
#include "client/observe/syscall_filter.h"
#include "client/observe/tracee.h"

struct seccomp_notif;

namespace kiln {

// Turns the system calls that a filter reports into a trace. A call on a path that is absent gets that
// answer from here, so the compiler cannot find a file that appears after our look. All others go on
// unchanged.
class SyscallListener {
 public:
  // `starter` is our own thread that installed the filter. Programs with the `unobserved` names are let
  // through.
  SyscallListener(Handle listener, uint32_t starter, std::string directory, const Strings& unobserved,
                  AccessLog& log)
      : listener_(std::move(listener)),
        starter_(starter),
        directory_(std::move(directory)),
        unobserved_(unobserved),
        log_(log) {}

  static bool is_listening_to_us();

  int descriptor() const { return listener_.get(); }
  void answer_one();
  // The first call that names the path waits for `await`. If that returns false, it is called off.
  void hold_at(std::string path, std::function<bool()> await) {
    late_path_ = std::move(path);
    await_ = std::move(await);
  }
  // From now on a process that makes a call is killed in it, and so can touch no file.
  void call_off() { is_called_off_ = true; }

  // Call these once the compiler has exited.
  // Processes that it left behind would fail every file access without a listener, so a process of ours
  // stays to answer them.
  void release_stragglers();
  // Says what it failed to write, or is empty.
  std::string lost_output() { return audit_.loss(); }

 private:
  enum class Answer { GoOn, Absent, Present, CalledOff };
  struct Image {
    std::string started_as;
    uint32_t program = 0;
  };
  struct PathArgument {
    std::string absolute;
    std::string for_us;  // Leads to the same file even if the working directory has been renamed.
  };

  Answer observe(const seccomp_notif& call);
  void observe_without_path(const seccomp_notif& call, Action action, uint32_t program);
  Answer observe_path(const seccomp_notif& call, const SyscallRow& row, const PathArgument& path,
                      uint32_t program);
  Answer observe_open(const PathArgument& path, uint64_t flags, uint32_t program);
  Answer observe_look(const PathArgument& path, Use use, bool follows_link, uint32_t program);
  void observe_change(const std::string& path, Use use, uint32_t program);
  void observe_connect(const Tracee& tracee, uint64_t address, uint64_t size);
  bool is_real_scratch(const std::string& path, Use use);
  void record_gap(pb::Trace::Gap gap);
  uint32_t identify(uint32_t thread, bool may_be_new);
  void record_path_search(const Tracee& tracee, const std::string& found, uint32_t program);
  std::optional<PathArgument> path_argument(const seccomp_notif& call, int directory, int path);
  std::optional<std::string> directory_of(const Tracee& tracee) const;

  Handle listener_;
  const uint32_t starter_;
  std::string directory_;
  const Strings& unobserved_;
  AccessLog& log_;
  const Guardian guardian_{listener_};
  std::string late_path_;
  std::function<bool()> await_;
  OutputAudit audit_;
  PathViews views_;
  bool started_ = false;  // Until then, the calls are those of our own spawning.
  bool started_elsewhere_ = false;
  bool is_called_off_ = false;
  bool any_changed_directory_ = false;
  bool has_gap_ = false;  // After one, a path may mean something else to the compiler.
  std::optional<std::string> real_scratch_;
  std::unordered_set<std::string> plain_directories_;  // realpath() asks about them for every header.
  std::unordered_map<uint32_t, Image> images_;
  std::unordered_map<std::string, uint32_t> last_program_started_as_;
};

}  // namespace kiln
