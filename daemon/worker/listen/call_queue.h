#pragma once

#include <grpcpp/server_builder.h>

#include <functional>
#include <mutex>
#include <thread>
#include <unordered_map>

namespace kiln {

// Serves, on a few threads, the calls that spend their time waiting. With a thread for each, thousands
// would sleep in the same futex buckets, and Linux would walk them all at each contended lock.
// gRPC's callback API is no way out: its threads pause for 100 ms after every idle second.
class CallQueue {
 public:
  // False if the call, or the server, has ended instead.
  using Handler = std::function<void(bool has_succeeded)>;

  explicit CallQueue(grpc::ServerBuilder& builder);
  ~CallQueue() { stop(); }

  grpc::ServerCompletionQueue* get() const { return queue_.get(); }
  // A tag for gRPC. The handler is kept until it has run once, or else as long as this queue.
  void* tag(Handler handler);

  // Calls can only be asked for once the server runs.
  void on_start(std::function<void()> ask) { starters_.push_back(std::move(ask)); }
  void start(size_t threads);
  // Call after the server's shutdown, and before its destruction.
  void stop();

 private:
  void handle_events();

  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::vector<std::function<void()>> starters_;
  std::mutex mutex_;
  std::unordered_map<void*, std::unique_ptr<Handler>> handlers_;
  std::vector<std::jthread> threads_;
  bool is_stopped_ = false;
};

}  // namespace kiln
