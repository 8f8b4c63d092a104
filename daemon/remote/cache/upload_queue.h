#pragma once

#include <deque>

#include "daemon/remote/endpoint/remote_endpoint.h"
#include "daemon/store/store.h"

namespace kiln {

// Publishes entries in the background. While the farm is down they wait for it.
class UploadQueue {
 public:
  UploadQueue(RemoteEndpoint& endpoint, const Store& store);
  ~UploadQueue();

  void add(const std::vector<Digest>& keys, const Digest& id);
  // Whether there is work that can go on now.
  bool is_busy();
  bool is_empty();
  // Waits for as long as uploads can go on. The user hears of any that were lost or are left.
  void finish();

 private:
  struct Job {
    std::vector<Digest> keys;
    Digest id;
    int failures = 0;
  };

  bool can_upload();
  void work();
  void publish(Backend& server, Job job);

  RemoteEndpoint& endpoint_;
  const Store& store_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> jobs_;
  int running_ = 0;
  uint64_t lost_ = 0;
  bool is_closed_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace kiln
