#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "client/trace/access_log.h"
#include "client/trace/syscall_filter.h"
#include "client/trace/tracee.h"

struct seccomp_notif;

namespace kiln {

// Turns the system calls that a filter reports into a trace, and lets them go on unchanged.
class Observer {
 public:
  Observer(Handle listener, std::string directory, AccessLog& log)
      : listener_(std::move(listener)), directory_(std::move(directory)), log_(log) {}

  int descriptor() const { return listener_.get(); }
  void answer_one();
  // Call once the compiler has exited. Processes that it left behind would fail every file access
  // without a listener, so a process of ours stays to answer them.
  void release_stragglers();

 private:
  struct Image {
    std::string started_as;
    uint32_t program = 0;
  };

  // True if the call is is_being_traced()'s question.
  bool observe(const seccomp_notif& call);
  void observe_probe(const std::string& path, uint32_t program);
  void observe_open(const std::string& path, uint64_t flags, uint32_t program);
  void observe_connect(const Tracee& tracee, uint64_t address, uint64_t size);
  uint32_t identify(uint32_t thread, bool may_be_new);
  void record_path_search(const Tracee& tracee, const std::string& found, uint32_t program);
  std::optional<std::string> path_argument(const seccomp_notif& call, int directory, int path);
  std::optional<std::string> directory_of(const Tracee& tracee) const;

  Handle listener_;
  std::string directory_;
  AccessLog& log_;
  bool started_ = false;  // Until then, the calls are those of our own spawning.
  bool any_changed_directory_ = false;
  std::optional<std::string> real_scratch_;
  std::unordered_map<uint32_t, Image> images_;
  std::unordered_map<std::string, uint32_t> last_program_started_as_;
};

}  // namespace kiln
