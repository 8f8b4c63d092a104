#include "bridge.h"

#include <windows.h>

#include <stdexcept>

namespace standin {
namespace {

constexpr std::string_view kDrives = "/dosdevices/";
constexpr ULONGLONG kTimeoutMs = 300'000;

std::string absolute_linux_path(const std::string& path) {
  // Compilers let this one type of function be cast to any other.
  static const auto convert = reinterpret_cast<char* (*)(const wchar_t*)>(
      reinterpret_cast<void (*)()>(GetProcAddress(GetModuleHandleW(L"kernel32"), "wine_get_unix_file_name")));
  if (convert == nullptr) throw std::runtime_error("this program runs only under Wine");
  std::string full = absolute(path);
  if (full.size() > 3 && full.ends_with('\\')) full.pop_back();
  char* converted = convert(extended(full).c_str());
  if (converted == nullptr) {
    if (full.size() <= 3) throw std::runtime_error("there is no drive " + full);
    return concat(absolute_linux_path(parent(full) + '\\'), '/', file_name(full));
  }
  std::string result = converted;
  HeapFree(GetProcessHeap(), 0, converted);
  const std::string root = concat(kDrives, "z:");
  if (const size_t at = result.find(root); at != std::string::npos) result.erase(0, at + root.size());
  return result.empty() ? "/" : result;
}

std::string shell_words(const Words& words) {
  std::string text;
  for (const auto& word : words) text += concat(" '", replaced(word, "'", R"('\'')"), '\'');
  return text;
}

}  // namespace

std::string linux_path(const std::string& path) {
  const std::string slashed = replaced(path, "\\", "/");
  std::string result;
  if (has_drive(path) || slashed.starts_with('/')) {
    result = absolute_linux_path(path);
  } else {
    for (const auto& part : split(slashed, '/')) {
      if (!result.empty()) result += '/';
      result += part == "." || part == ".." ? part : file_name(absolute_linux_path(result + part));
    }
  }
  if (slashed.ends_with('/') && !result.ends_with('/')) result += '/';
  return result;
}

std::string linux_paths(const std::string& list) {
  std::string result;
  for (const auto& path : split(list, ';')) result += concat(result.empty() ? "" : ";", linux_path(path));
  return result;
}

std::string windows_path(const std::string& path) {
  if (has_drive(path)) return path;
  std::string result = path;
  if (const size_t at = path.find(kDrives); at != std::string::npos) {
    result.erase(0, at + kDrives.size());
    result[0] = static_cast<char>(toupper(result[0]));
  } else if (path.starts_with('/')) {
    result.insert(0, "Z:");
  }
  return replaced(result, "/", "\\");
}

Outcome run_on_linux(const Words& command, const Words& variables) {
  // Wine starts a Linux program but gives no handle to it, so the results come back in files.
  Scratch scratch;
  const std::string script = scratch.file("run"), out = scratch.file("out"), error = scratch.file("error"),
                    status = scratch.file("status");
  const std::string directory = linux_path(parent(script));
  write_file(script, concat("cd", shell_words({directory}), "\nexec </dev/null >out 2>error\n(cd",
                            shell_words({absolute_linux_path(".")}), " && exec /usr/bin/env -i",
                            shell_words({"TMPDIR=" + directory}), shell_words(variables),
                            shell_words(command), ")\necho $? >status\n"));
  std::wstring line = widen(concat("sh \"", directory, "/run\""));
  STARTUPINFOW startup{.cb = sizeof(STARTUPINFOW)};
  PROCESS_INFORMATION process{};
  if (!CreateProcessW(LR"(Z:\bin\sh)", line.data(), nullptr, nullptr, FALSE, 0, nullptr, L"Z:\\", &startup,
                      &process)) {
    throw std::runtime_error("cannot start /bin/sh");
  }
  for (const ULONGLONG deadline = GetTickCount64() + kTimeoutMs; GetTickCount64() < deadline; Sleep(5)) {
    if (const std::string text = read_file(status).value_or(""); text.ends_with('\n')) {
      return {std::stoi(text), read_file(out).value_or(""), read_file(error).value_or("")};
    }
  }
  throw std::runtime_error(command.front() + " timed out");
}

Scratch::Scratch() {
  // Process ids repeat under Wine, and a process that was killed leaves its directory behind.
  for (int number = 0;; ++number) {
    directory_ = concat(temporary_directory(), "standin-", std::to_string(GetCurrentProcessId()), '-',
                        std::to_string(number));
    if (CreateDirectoryW(extended(directory_).c_str(), nullptr)) return;
    if (GetLastError() != ERROR_ALREADY_EXISTS) throw std::runtime_error("cannot create " + directory_);
  }
}

Scratch::~Scratch() {
  for (const auto& path : files_) remove_file(path);
  RemoveDirectoryW(extended(directory_).c_str());
}

std::string Scratch::file(const std::string& name) {
  return files_.emplace_back(concat(directory_, '\\', name));
}

}  // namespace standin
