#pragma once

#include <array>
#include <optional>

#include "common/os/process.h"
#include "common/os/temporary_file.h"
#include "common/os/win32.h"

namespace kiln::win32 {

struct Pipe {
  Pipe();

  Handle reader;
  Handle writer;
};

struct ChildSetup {
  std::string directory;                 // Ours, if empty.
  const Strings* environment = nullptr;  // Ours, if null.
  // All that it inherits. Where one is null, it gets ours.
  std::array<HANDLE, 3> streams{};
  DWORD flags = 0;
  // Null for a job of its own, with no limits.
  const JOBOBJECT_EXTENDED_LIMIT_INFORMATION* limits = nullptr;
  bool in_job = true;
};

// A process in a job object. It and all that it started end with this object, or with this process.
class Child {
 public:
  // Throws std::system_error if it cannot start.
  Child(const CommandLine& command, const ChildSetup& setup);

  HANDLE process() const { return raw(process_); }
  HANDLE job() const { return raw(job_); }
  // Its exit code, once it has ended.
  std::optional<int> wait(DWORD timeout_ms) const;
  // Ends the whole job, and waits for that.
  void end() const;
  // Lets what it left running outlive this object.
  void release() const;
  uint64_t peak_bytes() const;

 private:
  std::wstring line_for(const CommandLine& command);

  std::optional<TemporaryFile> response_file_;
  Handle job_;
  Handle process_;
};

// Reads nothing and swallows everything.
Handle open_null_device();

}  // namespace kiln::win32
