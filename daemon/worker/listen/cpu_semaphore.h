#pragma once

#include <condition_variable>
#include <mutex>

namespace kiln {

// A lock that some number of threads can hold. Calls take it to hash and compress, but not to wait for
// the network: with hundreds of threads runnable, the one with a heartbeat would wait for seconds.
class CpuSemaphore {
 public:
  explicit CpuSemaphore(size_t count) : free_(count) {}

  void lock() {
    std::unique_lock lock(mutex_);
    freed_.wait(lock, [&] { return free_ != 0; });
    --free_;
  }

  void unlock() {
    const std::lock_guard lock(mutex_);
    ++free_;
    freed_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable freed_;
  size_t free_;
};

}  // namespace kiln
