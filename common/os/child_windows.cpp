#include "common/os/child_windows.h"

#include "common/base/encoding.h"
#include "common/base/words.h"

namespace kiln::win32 {
namespace {

constexpr size_t kMaxLine = 32'000;

// Sorted by name, as the system asks.
std::wstring block_of(Strings assignments) {
  std::ranges::sort(assignments, {}, [](const std::string& text) { return text.substr(0, text.find('=')); });
  std::wstring block;
  for (const std::string& assignment : assignments) block.append(wide(assignment)).push_back(L'\0');
  return block.append(2, L'\0');
}

// Threads start children at the same time, so each names the handles that its own may inherit.
class Inheritance {
 public:
  explicit Inheritance(const std::array<HANDLE, 3>& streams) {
    constexpr std::array kOurs = {STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE};
    StartupInfoFields fields = {&startup_.StartupInfo.hStdInput, &startup_.StartupInfo.hStdOutput,
                                &startup_.StartupInfo.hStdError};
    for (size_t index = 0; index < streams.size(); ++index) {
      HANDLE stream = streams[index] != nullptr ? streams[index] : GetStdHandle(kOurs[index]);
      if (stream == nullptr || stream == INVALID_HANDLE_VALUE ||
          DuplicateHandle(GetCurrentProcess(), stream, GetCurrentProcess(), fields[index], 0, TRUE,
                          DUPLICATE_SAME_ACCESS) == 0) {
        continue;
      }
      copies_.push_back(own(*fields[index]));
      list_.push_back(*fields[index]);
    }
    startup_.StartupInfo.cb = sizeof startup_;
    startup_.StartupInfo.dwFlags = STARTF_USESTDHANDLES;
    SIZE_T size = 0;
    InitializeProcThreadAttributeList(nullptr, 1, 0, &size);
    attributes_.resize(size);
    startup_.lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(attributes_.data());
    InitializeProcThreadAttributeList(startup_.lpAttributeList, 1, 0, &size);
    if (has_handles()) {
      UpdateProcThreadAttribute(startup_.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                static_cast<void*>(list_.data()), list_.size() * sizeof(HANDLE), nullptr,
                                nullptr);
    }
  }
  Inheritance(const Inheritance&) = delete;
  Inheritance& operator=(const Inheritance&) = delete;
  ~Inheritance() { DeleteProcThreadAttributeList(startup_.lpAttributeList); }

  bool has_handles() const { return !list_.empty(); }
  STARTUPINFOW* startup() { return &startup_.StartupInfo; }

 private:
  using StartupInfoFields = std::array<HANDLE*, 3>;

  STARTUPINFOEXW startup_{};
  std::vector<Handle> copies_;
  std::vector<HANDLE> list_;
  std::vector<char> attributes_;
};

bool set_limits(const Handle& job, JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits) {
  return SetInformationJobObject(raw(job), JobObjectExtendedLimitInformation, &limits, sizeof limits) != 0;
}

Handle new_job(const JOBOBJECT_EXTENDED_LIMIT_INFORMATION* given) {
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  // A kiln under the compiler may have to start the daemon.
  limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_BREAKAWAY_OK;
  if (given != nullptr) limits = *given;
  limits.BasicLimitInformation.LimitFlags |= JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
  Handle job = own(CreateJobObjectW(nullptr, nullptr));
  if (!job || !set_limits(job, limits)) throw_last_error("cannot create a job object");
  return job;
}

}  // namespace

Pipe::Pipe() {
  HANDLE read_end = nullptr;
  HANDLE write_end = nullptr;
  if (CreatePipe(&read_end, &write_end, nullptr, 65536) == 0) throw_last_error("cannot create a pipe");
  reader = own(read_end);
  writer = own(write_end);
}

Child::Child(const CommandLine& command, const ChildSetup& setup)
    : job_(setup.in_job ? new_job(setup.limits) : Handle()) {
  std::wstring line = line_for(command);
  std::wstring environment = setup.environment == nullptr ? L"" : block_of(*setup.environment);
  const std::wstring directory = wide(with_native_slashes(setup.directory));
  Inheritance inheritance(setup.streams);
  PROCESS_INFORMATION started{};
  if (CreateProcessW(
          long_path(command.program).c_str(), line.data(), nullptr, nullptr,
          inheritance.has_handles() ? TRUE : FALSE,
          setup.flags | CREATE_SUSPENDED | CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT,
          environment.empty() ? nullptr : environment.data(), directory.empty() ? nullptr : directory.c_str(),
          inheritance.startup(), &started) == 0) {
    throw_last_error("cannot run " + command.program);
  }
  process_ = own(started.hProcess);
  const Handle thread = own(started.hThread);
  // Before it runs, so that none of its own children is missed. Only limits are worth failing for.
  if (job_ && AssignProcessToJobObject(job(), process()) == 0 && setup.limits != nullptr) {
    TerminateProcess(process(), 1);
    throw_last_error("cannot limit " + command.program);
  }
  ResumeThread(raw(thread));
}

std::wstring Child::line_for(const CommandLine& command) {
  Strings words = command.arguments;
  words[0] = with_native_slashes(words[0]);
  std::wstring line = wide(join_windows_words(words));
  if (line.size() <= kMaxLine || command.first_for_response_file == 0) return line;
  const auto first = words.begin() + static_cast<ptrdiff_t>(command.first_for_response_file);
  replace_file(response_file_.emplace(".rsp").path(),
               to_utf16_file(join_windows_words({first, words.end()})));
  words.erase(first, words.end());
  words.push_back('@' + with_native_slashes(response_file_->path()));
  return wide(join_windows_words(words));
}

std::optional<int> Child::wait(DWORD timeout_ms) const {
  DWORD code = 0;
  if (WaitForSingleObject(process(), timeout_ms) != WAIT_OBJECT_0 ||
      GetExitCodeProcess(process(), &code) == 0)
    return std::nullopt;
  return static_cast<int>(code);
}

void Child::end() const {
  TerminateJobObject(job(), 1);
  TerminateProcess(process(), 1);
  wait(INFINITE);
}

void Child::release() const { set_limits(job_, {}); }

uint64_t Child::peak_bytes() const {
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION facts{};
  QueryInformationJobObject(job(), JobObjectExtendedLimitInformation, &facts, sizeof facts, nullptr);
  return facts.PeakJobMemoryUsed;
}

Handle open_null_device() {
  return own(CreateFileW(L"NUL", GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE, nullptr,
                         OPEN_EXISTING, 0, nullptr));
}

}  // namespace kiln::win32
