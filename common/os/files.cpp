#include "common/os/files.h"

#include <array>
#include <atomic>
#include <chrono>
#include <ctime>
#include <mutex>
#include <system_error>
#include <thread>

#include "common/os/process.h"

namespace kiln {

void throw_errno(const std::string& what) { throw std::system_error(errno, std::generic_category(), what); }

int64_t FileStat::tick_ns() const {
  // The kernel's coarse clock ticks at least every 16 ms. Whole seconds suggest FAT's 2 s steps.
  return changed_ns % kSecondNs == 0 ? 2 * kSecondNs + kSecondNs / 10 : kSecondNs / 50;
}

int64_t wall_clock_ns() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string read_file(const std::string& path, size_t max_size) {
  const Handle file = open_for_reading(path);
  std::string contents;
  try {
    read_chunks(file, [&](std::string_view chunk) {
      if (contents.size() + chunk.size() > max_size) throw std::system_error(EFBIG, std::generic_category());
      contents += chunk;
    });
  } catch (const std::system_error& error) {
    const bool too_large = error.code() == std::errc::file_too_large;
    const std::string limit = too_large ? " (the limit is " + std::to_string(max_size) + " bytes)" : "";
    throw std::system_error(error.code(), "cannot read " + path + limit);
  }
  return contents;
}

std::vector<DirectoryEntry> list_directory(const std::string& path) {
  return try_to_list_directory(path).value_or(std::vector<DirectoryEntry>());
}

void replace_file(const std::string& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

Handle lock_within(const std::string& path, int64_t timeout_ns) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::nanoseconds(timeout_ns);
  for (;;) {
    Handle lock = try_lock(path);
    if (lock || std::chrono::steady_clock::now() > deadline) return lock;
    std::this_thread::sleep_for(std::chrono::milliseconds(3));
  }
}

std::string unique_name() {
  static std::atomic<int> count = 0;
  return "kiln-" + std::to_string(own_process_id()) + '-' + std::to_string(count++) + '-' +
         std::to_string(wall_clock_ns() % kSecondNs);
}

// Not mkstemp, whose mode ignores the umask and default ACLs.
AtomicFile::AtomicFile(std::string path)
    : path_(std::move(path)),
      temporary_(join_path(parent_of(path_), '.' + unique_name())),
      file_(create_new_file(temporary_)) {}

AtomicFile::~AtomicFile() {
  file_.close();
  if (!temporary_.empty()) remove_file(temporary_);
}

void AtomicFile::write(std::string_view bytes) {
  if (!write_all(file_.get(), bytes)) throw_errno("cannot write " + path_);
}

std::string utc_time_text() {
  static std::mutex for_gmtime;
  const std::lock_guard lock(for_gmtime);
  const std::time_t now = std::time(nullptr);
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", std::gmtime(&now));
  return text.data();
}

}  // namespace kiln
