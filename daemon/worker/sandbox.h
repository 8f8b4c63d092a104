#pragma once

#include <functional>

#include "common/files.h"
#include "daemon/worker/checked_command.h"

namespace kiln {

// All that a sandbox sees, besides a /proc and a /dev of its own.
struct SandboxView {
  struct Mount {
    std::string source;
    std::string target;
  };
  std::string root;
  std::vector<Mount> mounts;  // Read-only.
  std::string shared_memory;  // A directory for /dev/shm, or empty.
};

inline std::string input_directory(const CheckedCommand& command) {
  return command.inputs_are_root ? "/" : "/work";
}

struct Bubblewrap {
  std::string program;
  bool disables_user_namespaces = false;  // Needs version 0.8 and a writable /proc/sys.
};

// One command in bubblewrap. It dies with the thread that started it.
class Sandbox {
 public:
  Sandbox(const Bubblewrap& bubblewrap, const SandboxView& view, const CheckedCommand& command,
          int64_t max_file_bytes);
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  // Waits until every process is gone, which takes the kernel some milliseconds.
  ~Sandbox();

  // Makes this process the one that reaps what bubblewrap leaves behind.
  static void adopt_orphans();

  // Gathers what is printed. True once the command has ended. Throws if it prints too much.
  bool wait(std::chrono::milliseconds limit);
  void kill();
  // Throws if the command never started.
  int exit_code() const;
  // The first process inside, from which all others descend. 0 until it is known.
  int first_process() const { return first_id_; }
  const std::string& standard_output() const { return output_.text; }
  const std::string& standard_error() const { return errors_.text; }

 private:
  struct Stream {
    Handle pipe;
    std::string text;
    void read_available();
  };
  void find_first_process();

  Stream output_;
  Stream errors_;
  Stream status_;
  Handle monitor_;
  Handle first_;
  int first_id_ = 0;
};

}  // namespace kiln
