#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

namespace kiln {

// Lets any thread end one thread's wait, be that a sleep or a long poll.
class Alarm {
 public:
  // Stopped by the next ring. Take it before looking at whatever a ring announces.
  std::stop_token set() {
    const std::lock_guard lock(mutex_);
    source_ = {};
    return source_.get_token();
  }

  void ring() {
    const std::lock_guard lock(mutex_);
    source_.request_stop();
  }

 private:
  std::mutex mutex_;
  std::stop_source source_;
};

inline void sleep_until(std::chrono::steady_clock::time_point time, const std::stop_token& alarm) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_until(lock, alarm, time, [] { return false; });
}

}  // namespace kiln
