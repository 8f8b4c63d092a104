#include "daemon/worker/sandbox/workspaces.h"

#include "common/os/log.h"
#include "common/os/process.h"
#include "daemon/worker/base/tree_walk.h"

namespace kiln {
namespace {

void clear_away(Workspaces::Workspace& workspace) {
  workspace.sandbox.reset();
  if (!remove_tree(workspace.directory)) say_and_log("cannot remove " + workspace.directory);
}

}  // namespace

Workspaces::Workspaces(std::string directory, size_t max_backlog)
    : directory_(std::move(directory)), max_backlog_(max_backlog) {
  if (!remove_tree(directory_)) throw std::runtime_error("cannot remove " + directory_);
  make_private_directory(directory_);
  cleaner_ = std::jthread([this](const std::stop_token& stop) { clear_retired(stop); });
}

Workspaces::Lease Workspaces::create() {
  const std::string directory = join_path(directory_, std::to_string(count_++));
  make_private_directory(directory);
  return {new Workspace{directory, nullptr}, [this](Workspace* used) {
            const std::unique_ptr<Workspace> owned(used);
            retire(std::move(*owned));
          }};
}

void Workspaces::retire(Workspace workspace) {
  if (workspace.sandbox) workspace.sandbox->kill();
  std::unique_lock lock(mutex_);
  if (retired_.size() >= max_backlog_) {
    lock.unlock();
    return clear_away(workspace);
  }
  retired_.push_back(std::move(workspace));
  changed_.notify_one();
}

void Workspaces::clear_retired(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !retired_.empty(); })) {
    Workspace workspace = std::move(retired_.front());
    retired_.pop_front();
    lock.unlock();
    clear_away(workspace);
    lock.lock();
  }
}

}  // namespace kiln
