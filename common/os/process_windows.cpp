#include <chrono>
#include <cstdlib>
#include <system_error>

#include "common/base/words.h"
#include "common/os/child_windows.h"

namespace kiln {
namespace {

using win32::raw;

constexpr size_t kMaxPath = 32'768;

template <typename Query>
std::string path_from(const Query& query) {
  std::wstring path(kMaxPath, L'\0');
  path.resize(query(path.data(), static_cast<DWORD>(path.size())));
  return path.empty() ? "" : absolute_path("", win32::narrow(path));
}

win32::Child start_outside_job(const CommandLine& command, win32::ChildSetup setup) {
  try {
    return {command, setup};
  } catch (const std::system_error& error) {
    // The build's job does not let processes leave. The daemon then ends with the build.
    if (error.code() != std::errc::permission_denied) throw;
    setup.flags &= ~CREATE_BREAKAWAY_FROM_JOB;
    return {command, setup};
  }
}

}  // namespace

Strings own_arguments(int /*count*/, char** /*words*/) {
  return split_windows_words(win32::narrow(GetCommandLineW()));
}

std::string own_executable() {
  return path_from([](wchar_t* text, DWORD size) { return GetModuleFileNameW(nullptr, text, size); });
}

std::string own_directory() {
  return path_from([](wchar_t* text, DWORD size) { return GetCurrentDirectoryW(size, text); });
}

std::string own_user() { return win32::user_of(GetCurrentProcess()); }

// A daemon serves one logon session, whose groups are fixed.
std::string own_access_rights() { return ""; }

uint32_t own_process_id() { return GetCurrentProcessId(); }

Strings own_assignments() {
  Strings assignments;
  wchar_t* block = GetEnvironmentStringsW();
  for (std::wstring_view entry = block; !entry.empty(); entry = entry.data() + entry.size() + 1) {
    if (!entry.starts_with(L'=')) assignments.push_back(with_upper_case_name(win32::narrow(entry)));
  }
  FreeEnvironmentStringsW(block);
  return assignments;
}

void set_own_variable(const std::string& name, const std::optional<std::string>& value) {
  SetEnvironmentVariableW(win32::wide(name).c_str(), value ? win32::wide(*value).c_str() : nullptr);
}

Descriptor standard_stream(bool is_stderr) {
  return reinterpret_cast<Descriptor>(GetStdHandle(is_stderr ? STD_ERROR_HANDLE : STD_OUTPUT_HANDLE));
}

void say(std::string_view message) {
  const std::string line = "kiln: " + std::string(message) + '\n';
  const std::wstring for_console = win32::wide(line);
  if (WriteConsoleW(raw(standard_stream(true)), for_console.data(), for_console.size(), nullptr, nullptr) ==
      0)
    write_all(standard_stream(true), line);
}

void replace_process(const CommandLine& command) {
  int status = 0;
  try {
    const win32::Child child(command, {});
    // Ctrl-C reaches the child too, which decides.
    SetConsoleCtrlHandler([](DWORD /*event*/) -> BOOL { return TRUE; }, TRUE);
    status = child.wait(INFINITE).value_or(1);
    child.release();  // Other compiles may be using an mspdbsrv that it started.
  } catch (const std::system_error& error) {
    say(error.what());
    status = error.code() == std::errc::no_such_file_or_directory ? 127 : 126;
  }
  std::_Exit(status);
}

std::string run_for_output(const CommandLine& command) {
  win32::Pipe pipe;
  std::string output;
  try {
    const win32::Child child(
        command, {.streams = {raw(win32::open_null_device()), raw(pipe.writer), raw(pipe.writer)}});
    pipe.writer.close();
    read_chunks(pipe.reader, [&](std::string_view chunk) { output += chunk; });
  } catch (const std::system_error& error) {
    output += error.what();
  }
  return output;
}

std::optional<std::string> read_start_report(const CommandLine& command, int64_t timeout_ns) {
  win32::Pipe pipe;
  const Handle nothing = win32::open_null_device();
  start_outside_job(command,
                    {.directory = path_from(GetSystemDirectoryW),
                     .streams = {raw(nothing), raw(pipe.writer), raw(nothing)},
                     .flags = DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP | CREATE_BREAKAWAY_FROM_JOB,
                     .in_job = false});
  pipe.writer.close();
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::nanoseconds(timeout_ns);
  std::string report(4096, '\0');
  DWORD length = 0;
  // The report comes in one write.
  while (PeekNamedPipe(raw(pipe.reader), report.data(), report.size(), &length, nullptr, nullptr) != 0 &&
         length == 0) {
    if (std::chrono::steady_clock::now() > deadline) return std::nullopt;
    Sleep(2);
  }
  return report.substr(0, length);
}

void write_start_report(std::string_view report) { write_all(standard_stream(false), report); }

// A fault must end the daemon, not leave it waiting behind a dialog.
void prepare_to_serve() { SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX); }

}  // namespace kiln
