#include "daemon/worker/sandbox/sandbox_windows.h"

#include <fmt/format.h>

#include "common/os/child_windows.h"
// This needs <windows.h> first.
#include <psapi.h>

#include <map>

#include "common/base/words.h"
#include "daemon/worker/base/failure.h"
#include "daemon/worker/base/limits.h"

namespace kiln {
namespace {

using namespace std::chrono_literals;
using win32::raw;

CommandLine line_of(const SandboxView& view, const CheckedCommand& command, const std::string& directory) {
  constexpr size_t kMaxLine = 32'766;
  Strings arguments = command.arguments;
  for (std::string& argument : arguments) {
    for (const auto& [source, target] : view.mounts) {
      if (argument.starts_with(target))
        argument = with_native_slashes(join_path(source, argument.substr(target.size())));
    }
  }
  // Compilers find their own files from it.
  arguments[0] = absolute_path(directory, arguments[0]);
  if (win32::wide(join_windows_words(arguments)).size() > kMaxLine)
    refuse_as_invalid("the command's arguments are too long");
  return {arguments[0], arguments};
}

Strings environment_of(const SandboxView& view, const CheckedCommand& command) {
  std::map<std::string, std::string> variables;
  for (const auto& [name, value] : command.variables) variables[upper_case(name)] = value;
  std::array<wchar_t, MAX_PATH> system{};
  GetSystemWindowsDirectoryW(system.data(), MAX_PATH);
  variables["SYSTEMROOT"] = win32::narrow(system.data());
  variables["TMP"] = variables["TEMP"] = with_native_slashes(view.scratch);
  Strings assignments;
  for (const auto& [name, value] : variables) assignments.push_back(fmt::format("{}={}", name, value));
  return assignments;
}

class Stream {
 public:
  HANDLE writer() const { return raw(pipe_.writer); }
  void close_writer() { pipe_.writer.close(); }
  const std::string& text() const { return text_; }

  // False if there was nothing.
  bool read_available() {
    const size_t earlier = text_.size();
    for (DWORD length = 0;
         PeekNamedPipe(raw(pipe_.reader), nullptr, 0, nullptr, &length, nullptr) != 0 && length != 0;) {
      const size_t start = text_.size();
      text_.resize(start + length);
      if (ReadFile(raw(pipe_.reader), &text_[start], length, &length, nullptr) == 0)
        win32::throw_last_error("cannot read what the action printed");
      text_.resize(start + length);
      if (text_.size() > kMaxPrintedBytes)
        refuse_as_too_much(fmt::format("the action printed more than {} bytes", kMaxPrintedBytes));
    }
    return text_.size() != earlier;
  }

 private:
  win32::Pipe pipe_;
  std::string text_;
};

class JobSandbox final : public Sandbox {
 public:
  JobSandbox(const SandboxView& view, const CheckedCommand& command, const ActionLimits& limits)
      : memory_limit_(limits.memory), child_(start(view, command)) {
    output_.close_writer();
    errors_.close_writer();
    JOBOBJECT_ASSOCIATE_COMPLETION_PORT port{nullptr, raw(notices_)};
    if (SetInformationJobObject(child_.job(), JobObjectAssociateCompletionPortInformation, &port,
                                sizeof port) == 0)
      win32::throw_last_error("cannot watch the action's job");
    // Windows may deny these to a job inside another, as when the worker itself runs in one.
    JOBOBJECT_BASIC_UI_RESTRICTIONS desktop{JOB_OBJECT_UILIMIT_ALL};
    SetInformationJobObject(child_.job(), JobObjectBasicUIRestrictions, &desktop, sizeof desktop);
  }
  ~JobSandbox() override { kill(); }

  bool wait(std::chrono::milliseconds limit) override {
    // These pipes cannot be waited for, and a full one holds the command up.
    exit_code_ = child_.wait(static_cast<DWORD>((is_printing_ ? 1ms : limit).count()));
    if (exit_code_) kill();
    const bool has_output = output_.read_available();
    is_printing_ = errors_.read_available() || has_output;
    read_notices();
    return exit_code_.has_value();
  }

  // Waits too, since a process holds its files until it is gone.
  void kill() override {
    TerminateJobObject(child_.job(), 1);
    const auto deadline = std::chrono::steady_clock::now() + 5s;
    while (!process_ids().empty() && std::chrono::steady_clock::now() < deadline) Sleep(1);
  }

  int exit_code() const override {
    if (!exit_code_) throw std::runtime_error("the action's job was killed");
    return *exit_code_;
  }

  ProcessCensus census() const override {
    ProcessCensus counted;
    for (const DWORD id : process_ids()) {
      const Handle process = win32::own(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, id));
      PROCESS_MEMORY_COUNTERS memory{};
      if (process) GetProcessMemoryInfo(raw(process), &memory, sizeof memory);
      counted.memory += memory.PagefileUsage;
      ++counted.processes;
    }
    return counted;
  }

  void require_no_shortage() const override {
    if (!shortage_.empty()) refuse_as_too_much(shortage_);
  }

  const std::string& standard_output() const override { return output_.text(); }
  const std::string& standard_error() const override { return errors_.text(); }

 private:
  win32::Child start(const SandboxView& view, const CheckedCommand& command) const {
    const std::string directory = absolute_path(view.root, command.working_directory);
    if (win32::wide(directory).size() > MAX_PATH - 2)
      refuse_as_invalid("Windows starts no program in a directory with so long a path: " + directory);
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_JOB_MEMORY | JOB_OBJECT_LIMIT_ACTIVE_PROCESS |
                                              JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
    limits.BasicLimitInformation.ActiveProcessLimit = kMaxProcesses;
    limits.JobMemoryLimit = memory_limit_;
    const Strings environment = environment_of(view, command);
    const Handle nothing = win32::open_null_device();
    try {
      // With its own console, a Ctrl-C that drains the worker does not reach it.
      // The worker has to answer heartbeats while all cores compile.
      return {line_of(view, command, directory),
              {.directory = directory,
               .environment = &environment,
               .streams = {raw(nothing), output_.writer(), errors_.writer()},
               .flags = CREATE_NO_WINDOW | BELOW_NORMAL_PRIORITY_CLASS,
               .limits = &limits}};
    } catch (const std::system_error& error) {
      constexpr std::array kNoProgram = {ERROR_BAD_EXE_FORMAT, ERROR_EXE_MACHINE_TYPE_MISMATCH};
      if (error.code().category() == std::system_category() && contains(kNoProgram, error.code().value()))
        refuse_as_invalid("cannot run " + command.arguments[0] + ": it is no program for this machine");
      throw;
    }
  }

  std::vector<DWORD> process_ids() const {
    struct {
      JOBOBJECT_BASIC_PROCESS_ID_LIST head;
      std::array<ULONG_PTR, kMaxProcesses> rest;
    } list{};
    QueryInformationJobObject(child_.job(), JobObjectBasicProcessIdList, &list, sizeof list, nullptr);
    std::vector<DWORD> ids(list.head.NumberOfProcessIdsInList);
    for (size_t index = 0; index < ids.size(); ++index)
      ids[index] = static_cast<DWORD>(index == 0 ? list.head.ProcessIdList[0] : list.rest[index - 1]);
    return ids;
  }

  // At a limit Windows fails the request and lets the command go on, which then blames itself.
  void read_notices() {
    DWORD notice = 0;
    ULONG_PTR key = 0;
    OVERLAPPED* process = nullptr;
    while (GetQueuedCompletionStatus(raw(notices_), &notice, &key, &process, 0) != 0) {
      if (notice == JOB_OBJECT_MSG_JOB_MEMORY_LIMIT)
        shortage_ = fmt::format("the action used more than {} bytes of memory", memory_limit_);
      if (notice == JOB_OBJECT_MSG_ACTIVE_PROCESS_LIMIT)
        shortage_ = fmt::format("the action has more than {} processes", kMaxProcesses);
    }
  }

  const uint64_t memory_limit_;
  Stream output_;
  Stream errors_;
  const Handle notices_ = win32::own(CreateIoCompletionPort(INVALID_HANDLE_VALUE, nullptr, 0, 1));
  const win32::Child child_;
  std::optional<int> exit_code_;
  bool is_printing_ = false;
  std::string shortage_;
};

}  // namespace

std::unique_ptr<Sandbox> start_in_job(const SandboxView& view, const CheckedCommand& command,
                                      const ActionLimits& limits) {
  return std::make_unique<JobSandbox>(view, command, limits);
}

}  // namespace kiln
