#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <memory>

#include "daemon/worker/base/limits.h"
#include "daemon/worker/base/tree_walk.h"

namespace kiln {
namespace {

constexpr int kDirectoryFlags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;

bool use_up(const Handle& directory, size_t depth, TreeLimits& left) {
  if (depth > 2 * kMaxTreeDepth) return true;
  for (const std::string& name : names_in(directory, left.entries)) {
    struct stat status {};
    if (fstatat(directory.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
    left.bytes -= std::max<int64_t>(status.st_size, status.st_blocks * 512);
    if (--left.entries < 0 || left.bytes < 0 || status.st_size > left.file_bytes) return true;
    if (!S_ISDIR(status.st_mode)) continue;
    const Handle child = open_subdirectory(directory, name);
    if (child && use_up(child, depth + 1, left)) return true;
  }
  return false;
}

// What lies too deep is moved up into `top`, for a later pass. Returns whether anything went or moved.
bool empty_out(const Handle& directory, const Handle& top, size_t depth) {
  constexpr size_t kMaxOpenDirectories = 64;
  bool has_progressed = false;
  for (const std::string& name : names_in(directory, kMaxTreeEntries)) {
    if (unlinkat(directory.get(), name.c_str(), 0) == 0) {
      has_progressed = true;
      continue;
    }
    const std::optional<FileStat> stamp = lstat_in(directory, name.c_str());
    if (!stamp || !stamp->is_directory()) continue;
    if ((stamp->mode & 0700) != 0700) fchmodat(directory.get(), name.c_str(), 0700, 0);
    if (depth == kMaxOpenDirectories) {
      const std::string moved = "deep-" + std::to_string(stamp->inode);
      has_progressed |= renameat(directory.get(), name.c_str(), top.get(), moved.c_str()) == 0;
    } else if (const Handle child = open_subdirectory(directory, name)) {
      has_progressed |= empty_out(child, top, depth + 1);
      has_progressed |= unlinkat(directory.get(), name.c_str(), AT_REMOVEDIR) == 0;
    }
  }
  return has_progressed;
}

}  // namespace

Handle open_subdirectory(const Handle& parent, const std::string& name) {
  return Handle(openat(parent.get(), name.c_str(), kDirectoryFlags));
}

Handle open_file_in(const Handle& directory, const std::string& name) {
  return Handle(openat(directory.get(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
}

std::optional<FileStat> entry_in(const Handle& directory, const std::string& name) {
  return lstat_in(directory, name.c_str());
}

std::optional<std::string> link_target_in(const Handle& directory, const std::string& name) {
  std::array<char, PATH_MAX> target;
  const ssize_t length = readlinkat(directory.get(), name.c_str(), target.data(), target.size());
  if (length < 0) return std::nullopt;
  return std::string(target.data(), length);
}

Strings names_in(const Handle& directory, size_t max_count) {
  Handle own = open_subdirectory(directory, ".");
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(own ? fdopendir(own.get()) : nullptr, closedir);
  Strings names;
  if (!stream) return names;
  own.release();
  while (const dirent* entry = names.size() > max_count ? nullptr : readdir(stream.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  std::ranges::sort(names);
  return names;
}

bool exceeds(const std::string& directory, TreeLimits limits) {
  return use_up(open_directory(directory), 0, limits);
}

bool is_disk_nearly_full(const std::string& directory) {
  struct statvfs disk {};
  return statvfs(directory.c_str(), &disk) == 0 &&
         (disk.f_bavail * disk.f_frsize < 1 << 20 || (disk.f_files != 0 && disk.f_favail == 0));
}

bool remove_tree(const std::string& directory) {
  const Handle top = open_directory(directory);
  if (!top) return errno == ENOENT;
  while (empty_out(top, top, 0)) {
  }
  return rmdir(directory.c_str()) == 0;
}

}  // namespace kiln
