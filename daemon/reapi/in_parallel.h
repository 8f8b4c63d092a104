#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <vector>

namespace kiln {

// Runs transfers side by side, so that their round trips overlap. The first exception stops the rest.
inline void in_parallel(const std::vector<std::function<void()>>& jobs) {
  constexpr size_t kMaxThreads = 8;
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    try {
      for (size_t index = next++; index < jobs.size(); index = next++) jobs[index]();
    } catch (...) {
      next = jobs.size();
      throw;
    }
  };
  std::vector<std::future<void>> others;
  while (others.size() + 1 < std::min(jobs.size(), kMaxThreads))
    others.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& other : others) other.get();
}

}  // namespace kiln
