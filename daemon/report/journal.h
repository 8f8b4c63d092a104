#pragma once

#include <atomic>
#include <mutex>

#include "daemon/report/builds.h"

namespace kiln {

// The latest events, in numbered files. Each daemon starts a new one, so a record that a crash has cut
// short spoils no later one. For any number of threads.
class Journal {
 public:
  explicit Journal(std::string directory) : directory_(std::move(directory)) {}

  // Never waits for the disk.
  void add(const pb::Event& event);
  // Writes what has been added, and deletes the oldest files past the limit.
  void flush(uint64_t max_bytes);
  Events read();
  void clear();
  uint64_t revision() const { return revision_; }

 private:
  const std::string directory_;
  std::mutex pending_mutex_;
  std::string pending_;
  std::atomic<uint64_t> revision_ = 0;
  std::mutex files_mutex_;
  std::string file_;
  uint64_t file_size_ = 0;
};

}  // namespace kiln
