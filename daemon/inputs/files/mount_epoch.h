#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "common/os/files.h"

namespace kiln {

// A number that changes with every mount and unmount. After one, an old stamp can stand for another file.
class MountEpoch {
 public:
  MountEpoch();

  // Call at the start of each request.
  void catch_up();
  uint64_t current() const { return epoch_; }

 private:
  std::mutex mutex_;
  Handle mounts_;
  std::atomic<uint64_t> epoch_ = 0;
};

}  // namespace kiln
