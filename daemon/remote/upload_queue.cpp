#include "daemon/remote/upload_queue.h"

#include "daemon/remote/shared_entries.h"

namespace kiln {
namespace {

using namespace std::chrono_literals;

constexpr int kThreads = 6;
constexpr int kAttempts = 3;
constexpr size_t kMaxJobs = 1'000'000;
const char* const kActivity = "storing results";

}  // namespace

UploadQueue::UploadQueue(Farm& farm, const Store& store) : farm_(farm), store_(store) {
  for (int count = 0; count < kThreads; ++count) threads_.emplace_back([this] { work(); });
}

UploadQueue::~UploadQueue() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

void UploadQueue::add(const std::vector<Digest>& keys, const Digest& id) {
  const std::lock_guard lock(mutex_);
  if (jobs_.size() == kMaxJobs) {
    jobs_.pop_front();
    ++lost_;
  }
  jobs_.push_back({keys, id});
  changed_.notify_all();
}

bool UploadQueue::can_upload() { return farm_.cache() != nullptr && !farm_.is_paused(kActivity); }

bool UploadQueue::is_empty() {
  const std::lock_guard lock(mutex_);
  return running_ == 0 && jobs_.empty();
}

bool UploadQueue::is_busy() { return !is_empty() && can_upload(); }

void UploadQueue::finish() {
  if (!is_empty()) farm_.retry_now();
  while (is_busy()) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, 20ms);
  }
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return running_ == 0; });
  const uint64_t count = jobs_.size() + std::exchange(lost_, 0);
  if (count == 0) return;
  const std::string text =
      "results that did not reach " + farm_.settings().url() + ": " + std::to_string(count);
  farm_.tell(text, text);
}

uint64_t UploadQueue::take_count() {
  const std::lock_guard lock(mutex_);
  return std::exchange(uploaded_, 0);
}

void UploadQueue::work() {
  for (std::unique_lock lock(mutex_);;) {
    changed_.wait(lock, [&] { return is_closed_ || !jobs_.empty(); });
    if (is_closed_) return;
    lock.unlock();
    CacheServer* server = can_upload() ? farm_.cache() : nullptr;
    lock.lock();
    if (server == nullptr && !is_closed_) changed_.wait_for(lock, 200ms);
    if (server == nullptr || jobs_.empty()) continue;
    const Job job = std::move(jobs_.front());
    jobs_.pop_front();
    ++running_;
    lock.unlock();
    publish(*server, job);
    lock.lock();
    --running_;
    changed_.notify_all();
  }
}

void UploadQueue::publish(CacheServer& server, Job job) {
  if (!server.takes_results()) {
    return farm_.tell("read-only", farm_.settings().url() + " takes no results with these credentials; " +
                                       "KILN_REMOTE_READ_ONLY=1 ends this message");
  }
  try {
    const bool was_there = publish_entry(server, store_, job.keys, job.id);
    const std::lock_guard lock(mutex_);
    ++(was_there ? uploaded_ : lost_);
  } catch (const std::exception& error) {
    farm_.note_fault(error, kActivity);
    const bool is_own_fault = can_upload();
    const std::lock_guard lock(mutex_);
    if (is_own_fault && ++job.failures == kAttempts) {
      ++lost_;
    } else {
      jobs_.push_back(std::move(job));
    }
  }
}

}  // namespace kiln
