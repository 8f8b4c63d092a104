#include "daemon/worker/listen/call_queue.h"

#include <utility>

namespace kiln {

// A "frequently polled" queue does all of the server's network work, which would then wait for the disk.
CallQueue::CallQueue(grpc::ServerBuilder& builder)
    : queue_(builder.AddCompletionQueue(/*is_frequently_polled=*/false)) {}

void* CallQueue::tag(Handler handler) {
  auto owned = std::make_unique<Handler>(std::move(handler));
  void* const address = owned.get();
  const std::lock_guard lock(mutex_);
  handlers_.emplace(address, std::move(owned));
  return address;
}

void CallQueue::start(size_t threads) {
  for (const auto& ask : starters_) ask();
  while (threads_.size() < threads) threads_.emplace_back([this] { handle_events(); });
}

void CallQueue::stop() {
  if (std::exchange(is_stopped_, true)) return;
  queue_->Shutdown();
  handle_events();
  threads_.clear();
}

void CallQueue::handle_events() {
  void* address = nullptr;
  for (bool has_succeeded = false; queue_->Next(&address, &has_succeeded);) {
    std::unique_lock lock(mutex_);
    const std::unique_ptr<Handler> handler = std::move(handlers_.extract(address).mapped());
    lock.unlock();
    (*handler)(has_succeeded);
  }
}

}  // namespace kiln
