#include "common/os/win32.h"
// This needs <windows.h> first.
#include <winternl.h>

#include <array>

#include "daemon/worker/base/limits.h"
#include "daemon/worker/base/tree_walk.h"

// Documented, and in ntdll.lib, but in no header of the SDK.
extern "C" NTSTATUS NTAPI NtQueryDirectoryFile(HANDLE directory, HANDLE event, PIO_APC_ROUTINE routine,
                                               void* context, IO_STATUS_BLOCK* status, void* entries,
                                               ULONG size, FILE_INFORMATION_CLASS kind, BOOLEAN only_one,
                                               UNICODE_STRING* name, BOOLEAN restarts);

// Names are looked up from an open directory, so their length does not matter and none means a device.
namespace kiln {
namespace {

using win32::raw;

// Of a reparse point, opens the point itself. An empty name opens the directory anew.
Handle open_in(const Handle& directory, const std::wstring& name, ACCESS_MASK access, ULONG options = 0) {
  if (!directory) return {};
  UNICODE_STRING counted{};
  RtlInitUnicodeString(&counted, name.c_str());
  OBJECT_ATTRIBUTES place{};
  InitializeObjectAttributes(&place, &counted, OBJ_CASE_INSENSITIVE, raw(directory), nullptr);
  IO_STATUS_BLOCK status{};
  HANDLE file = nullptr;
  const NTSTATUS outcome = NtOpenFile(&file, access | SYNCHRONIZE, &place, &status,
                                      FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                                      options | FILE_OPEN_REPARSE_POINT | FILE_SYNCHRONOUS_IO_NONALERT);
  return outcome < 0 ? Handle() : win32::own(file);
}

Handle open_child(const Handle& parent, const std::wstring& name) {
  return open_in(parent, name, FILE_LIST_DIRECTORY | FILE_TRAVERSE, FILE_DIRECTORY_FILE);
}

uint64_t kind_of(DWORD attributes) {
  if ((attributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0) return FileStat::kLink;
  return (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? FileStat::kDirectory : FileStat::kRegular;
}

struct Entry {
  std::wstring name;  // Not every name has a form in UTF-8.
  DWORD attributes = 0;
};

// All of them, unless `only` names one.
std::vector<Entry> entries_in(const Handle& directory, size_t max_count, const std::wstring& only = L"*") {
  constexpr auto kFullEntries = static_cast<FILE_INFORMATION_CLASS>(2);  // The SDK names few of these.
  const Handle own = open_child(directory, L"");
  UNICODE_STRING pattern{};
  RtlInitUnicodeString(&pattern, only.c_str());
  IO_STATUS_BLOCK status{};
  std::vector<Entry> entries;
  std::vector<uint64_t> buffer(8192);
  const auto size = static_cast<ULONG>(buffer.size() * sizeof buffer[0]);
  while (own && entries.size() <= max_count &&
         NtQueryDirectoryFile(raw(own), nullptr, nullptr, nullptr, &status, buffer.data(), size, kFullEntries,
                              FALSE, &pattern, FALSE) == 0) {
    for (const char* next = reinterpret_cast<const char*>(buffer.data()); next != nullptr;) {
      const auto& found = *reinterpret_cast<const FILE_FULL_DIR_INFO*>(next);
      const std::wstring_view name(found.FileName, found.FileNameLength / sizeof(wchar_t));
      if (name != L"." && name != L"..") entries.push_back({std::wstring(name), found.FileAttributes});
      next = found.NextEntryOffset == 0 ? nullptr : next + found.NextEntryOffset;
    }
  }
  return entries;
}

// A listing has the size that a file had when it was last closed.
int64_t size_of(const Handle& directory, const std::wstring& name) {
  LARGE_INTEGER size{};
  if (const Handle file = open_in(directory, name, FILE_READ_ATTRIBUTES)) GetFileSizeEx(raw(file), &size);
  return size.QuadPart;
}

bool use_up(const Handle& directory, size_t depth, TreeLimits& left) {
  if (depth > 2 * kMaxTreeDepth) return true;
  for (const Entry& entry : entries_in(directory, left.entries)) {
    const int64_t size = kind_of(entry.attributes) == FileStat::kRegular ? size_of(directory, entry.name) : 0;
    left.bytes -= size;
    if (--left.entries < 0 || left.bytes < 0 || size > left.file_bytes) return true;
    if (kind_of(entry.attributes) != FileStat::kDirectory) continue;
    const Handle child = open_child(directory, entry.name);
    if (child && use_up(child, depth + 1, left)) return true;
  }
  return false;
}

void remove_entry(const Handle& directory, const Entry& entry) {
  if ((entry.attributes & FILE_ATTRIBUTE_READONLY) != 0) {
    FILE_BASIC_INFO writable{.FileAttributes = FILE_ATTRIBUTE_NORMAL};
    SetFileInformationByHandle(raw(open_in(directory, entry.name, FILE_WRITE_ATTRIBUTES)), FileBasicInfo,
                               &writable, sizeof writable);
  }
  FILE_DISPOSITION_INFO deleted{TRUE};
  SetFileInformationByHandle(raw(open_in(directory, entry.name, DELETE)), FileDispositionInfo, &deleted,
                             sizeof deleted);
}

// Without recursion, since a tree can be deeper than the stack.
void empty_out(Handle top) {
  struct Level {
    explicit Level(Handle opened) : directory(std::move(opened)), left(entries_in(directory, SIZE_MAX)) {}
    Handle directory;
    std::vector<Entry> left;
  };
  std::vector<Level> levels;
  levels.emplace_back(std::move(top));
  while (!levels.empty()) {
    Level& level = levels.back();
    if (level.left.empty()) {
      levels.pop_back();
    } else if (Entry& entry = level.left.back(); kind_of(entry.attributes) == FileStat::kDirectory) {
      entry.attributes &=
          ~FILE_ATTRIBUTE_DIRECTORY;  // When it is next met it is empty, and goes like a file.
      if (Handle child = open_child(level.directory, entry.name)) levels.emplace_back(std::move(child));
    } else {
      remove_entry(level.directory, entry);
      level.left.pop_back();
    }
  }
}

}  // namespace

Handle open_subdirectory(const Handle& parent, const std::string& name) {
  if (!entry_in(parent, name).value_or(FileStat()).is_directory()) return {};
  return open_child(parent, name == "." ? L"" : win32::wide(name));
}

Handle open_file_in(const Handle& directory, const std::string& name) {
  return open_in(directory, win32::wide(name), FILE_GENERIC_READ, FILE_NON_DIRECTORY_FILE);
}

std::optional<FileStat> entry_in(const Handle& directory, const std::string& name) {
  if (!directory) return std::nullopt;
  if (name == ".") return FileStat{.mode = FileStat::kDirectory};
  const std::vector<Entry> found = entries_in(directory, 0, win32::wide(name));
  if (found.empty()) return std::nullopt;
  return FileStat{.mode = kind_of(found[0].attributes)};
}

std::optional<std::string> link_target_in(const Handle& /*directory*/, const std::string& /*name*/) {
  return std::nullopt;
}

Strings names_in(const Handle& directory, size_t max_count) {
  Strings names;
  for (const Entry& entry : entries_in(directory, max_count)) names.push_back(win32::narrow(entry.name));
  std::ranges::sort(names);
  return names;
}

bool exceeds(const std::string& directory, TreeLimits limits) {
  const Handle top = open_directory(directory);
  return top && use_up(top, 0, limits);
}

bool is_disk_nearly_full(const std::string& directory) {
  ULARGE_INTEGER available{};
  return GetDiskFreeSpaceExW(win32::long_path(directory + '/').c_str(), &available, nullptr, nullptr) != 0 &&
         available.QuadPart < 1 << 20;
}

bool remove_tree(const std::string& directory) {
  // A virus scanner, or a program that has just ended, holds on to its files for a moment.
  constexpr std::array<DWORD, 5> kPausesMs = {0, 10, 50, 250, 1000};
  const std::wstring path = win32::long_path(directory);
  for (const DWORD pause_ms : kPausesMs) {
    Sleep(pause_ms);
    const DWORD attributes = GetFileAttributesW(path.c_str());
    if (attributes == INVALID_FILE_ATTRIBUTES) {
      if (GetLastError() == ERROR_FILE_NOT_FOUND || GetLastError() == ERROR_PATH_NOT_FOUND) return true;
      continue;
    }
    if (kind_of(attributes) == FileStat::kDirectory) {
      if ((attributes & FILE_ATTRIBUTE_READONLY) != 0)
        SetFileAttributesW(path.c_str(), FILE_ATTRIBUTE_NORMAL);
      if (Handle top = open_directory(directory)) empty_out(std::move(top));
    }
    if (RemoveDirectoryW(path.c_str()) != 0) return true;
  }
  return false;
}

}  // namespace kiln
