#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/platform.h"

// Functions that return no optional throw std::system_error, with the path in the message.
namespace kiln {

[[noreturn]] void throw_errno(const std::string& what);

class Handle {
 public:
  Handle() = default;
  explicit Handle(Descriptor descriptor) : descriptor_(descriptor) {}
  Handle(Handle&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Handle() { close(); }

  Descriptor get() const { return descriptor_; }
  Descriptor release() { return std::exchange(descriptor_, -1); }
  explicit operator bool() const { return descriptor_ >= 0; }
  // False if buffered writes were lost.
  bool close();

 private:
  Descriptor descriptor_ = -1;
};

// A file's stamp. It changes whenever the file does, since no program can set the change time.
struct FileStat {
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t size = 0;
  int64_t modified_ns = 0;
  int64_t changed_ns = 0;
  uint64_t mode = 0;

  // The bits of `mode`, as POSIX systems have them.
  static constexpr uint64_t kKind = 0170000, kRegular = 0100000, kDirectory = 0040000, kLink = 0120000;

  bool is_regular() const { return (mode & kKind) == kRegular; }
  bool is_directory() const { return (mode & kKind) == kDirectory; }
  bool is_link() const { return (mode & kKind) == kLink; }
  bool is_executable() const { return (mode & 0111) != 0; }
  // How long after a change a second one could still get the same times.
  int64_t tick_ns() const;
  bool is_settled(int64_t now_ns) const { return now_ns - changed_ns > tick_ns(); }
  bool operator==(const FileStat&) const = default;
};

inline constexpr int64_t kSecondNs = 1'000'000'000;
int64_t wall_clock_ns();
// As in 2026-01-31T12:00:00Z.
std::string utc_time_text();

std::optional<FileStat> stat_file(const std::string& path);
FileStat stat_file(const Handle& file);
// These two do not follow a link in the last component. On Windows a link is taken for what it leads to.
std::optional<FileStat> lstat_file(const std::string& path);
std::optional<FileStat> lstat_in(const Handle& directory, const char* name);
std::optional<std::string> link_target(const std::string& path);
bool is_owned_by_this_user(const std::string& path);
// Whether only this user, a group of this user's own, or the system's administrator can have written it.
bool is_controlled_by_this_user(const std::string& path);

// The outcome of looking at a path, for callers that must not take an error for absence.
struct StatResult {
  enum class Kind { Present, Absent, Denied, Failed };
  Kind kind = Kind::Absent;
  FileStat stamp;

  bool is_present() const { return kind == Kind::Present; }
  bool is_absent() const { return kind == Kind::Absent; }
};
StatResult try_stat(const std::string& path);
// Does not follow a link in the last component.
StatResult try_lstat(const std::string& path);

// For looking names up only. Invalid if `path` is no directory, or is a link to one.
Handle open_directory(const std::string& path);

struct DirectoryEntry {
  std::string name;
  bool is_link = false;
  bool is_directory = false;
};
// Sorted by name. Empty if the directory cannot be listed.
std::vector<DirectoryEntry> list_directory(const std::string& path);
// Nothing if it cannot be listed to the end.
std::optional<std::vector<DirectoryEntry>> try_to_list_directory(const std::string& path);
// Creates the parents too, with the usual mode.
void make_private_directory(const std::string& path);

using Sink = std::function<void(std::string_view)>;

// Never waits for the writer of a FIFO.
Handle open_for_reading(const std::string& path);
Handle open_for_rewriting(const std::string& path);
Handle create_new_file(const std::string& path);
void read_chunks(const Handle& file, const Sink& sink);
std::string read_file(const std::string& path, size_t max_size);
// Shorter than `size` at the end of the file. On Windows it moves the position that read_chunks() starts
// from.
std::string read_range(const Handle& file, uint64_t offset, size_t size);
// Whole, or not at all.
void replace_file(const std::string& path, std::string_view bytes);
// False on an error, which errno then tells.
bool write_all(Descriptor descriptor, std::string_view bytes);
bool append_to_file(const std::string& path, std::string_view bytes);
// False if the file exists.
bool create_marker(const std::string& path);
// Sets its mtime to now. False if it cannot.
bool touch_file(const std::string& path);
// If it can.
void remove_file(const std::string& path);
// Like no other that this machine's processes make.
std::string unique_name();

// Held until the handle closes. Invalid if another process holds the lock.
Handle try_lock(const std::string& path);
Handle lock_within(const std::string& path, int64_t timeout_ns);

// A file that appears at its path whole, or not at all.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  void set_mode(uint64_t mode);
  const std::string& temporary_path() const { return temporary_; }
  void commit() { commit_as(path_); }
  void commit_as(const std::string& path);

 private:
  std::string path_;
  std::string temporary_;
  Handle file_;
};

}  // namespace kiln
