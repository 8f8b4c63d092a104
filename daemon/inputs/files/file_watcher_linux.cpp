#include <fcntl.h>
#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <fstream>

#include "common/base/text.h"
#include "common/os/stamp_trust.h"
#include "daemon/inputs/files/file_watcher.h"

namespace kiln {
namespace {

constexpr size_t kMaxClaims = 100'000;
constexpr size_t kMaxDependencies = 500'000;
constexpr int kMaxChecksNeeded = 256;
// Other users cannot tell whether root has a file mapped, so its stamp is looked at again this often.
constexpr std::chrono::milliseconds kTrustInRootsFiles(250);
constexpr uint32_t kChanges = IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_MOVE_SELF | IN_DELETE_SELF |
                              IN_ONESHOT | IN_DONT_FOLLOW | IN_MASK_ADD;

// A write through a mapping is reported only when the file is closed. So each later opening must count as a
// change, and nobody may have it open for writing now. Our own opening comes first, or it would end the
// watch.
Writers watch_openings(const Handle& events, const std::string& path) {
  const Handle file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
  const bool is_watched = file && inotify_add_watch(events.get(), path.c_str(), kChanges | IN_OPEN) >= 0;
  return is_watched ? possible_writers(file) : Writers::Anyone;
}

}  // namespace

FileWatcher::FileWatcher() : mounts_(open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC)) {
  // Editors need watches too, from the same allowance.
  size_t allowance = 0;
  std::ifstream("/proc/sys/fs/inotify/max_user_watches") >> allowance;
  max_watches_ = mounts_ ? std::min<size_t>(allowance / 8, 20'000) : 0;
}

void FileWatcher::start_over() {
  events_.close();
  claims_.clear();
  watches_.clear();
  dependencies_ = 0;
}

void FileWatcher::catch_up() {
  const std::lock_guard lock(mutex_);
  caught_up_at_ = Clock::now();
  std::array<pollfd, 2> waiting = {{{events_.get(), POLLIN, 0}, {mounts_.get(), POLLPRI, 0}}};
  // A mount can put another file at a name without any event or new stamp.
  if (poll(waiting.data(), waiting.size(), 0) < 0 || waiting[1].revents != 0) return start_over();
  if (waiting[0].revents == 0) return;
  std::array<char, 4096> buffer;
  for (ssize_t size = 0; (size = read(events_.get(), buffer.data(), buffer.size())) > 0;) {
    inotify_event event{};
    for (size_t offset = 0; offset < static_cast<size_t>(size); offset += sizeof event + event.len) {
      std::memcpy(&event, buffer.data() + offset, sizeof event);
      if ((event.mask & IN_Q_OVERFLOW) != 0) return start_over();
      withdraw_claims_on(event.wd);
    }
  }
  if (errno != EAGAIN) start_over();
}

void FileWatcher::withdraw_claims_on(int watch) {
  const auto dependents = watches_.extract(watch);
  if (dependents.empty()) return;
  dependencies_ -= dependents.mapped().claims.size();
  for (const Digest& digest : dependents.mapped().claims) {
    Claim& claim = claims_[digest];
    if (claim.ticket != 0) claim = {.checks_needed = std::min(2 * claim.checks_needed, kMaxChecksNeeded)};
  }
}

bool FileWatcher::vouches_for(const Digest& claim) {
  const std::lock_guard lock(mutex_);
  const auto found = claims_.find(claim);
  return found != claims_.end() && caught_up_at_ < found->second.holds_until;
}

std::optional<uint64_t> FileWatcher::begin_check(const Digest& claim, const std::string& directory,
                                                 const std::string& names) {
  const std::lock_guard lock(mutex_);
  if (claims_.size() >= kMaxClaims || dependencies_ >= kMaxDependencies) start_over();
  Claim& state = claims_[claim];
  if (state.ticket != 0 && state.has_roots_files) return state.ticket;
  if (state.ticket != 0 || ++state.checks < state.checks_needed) return std::nullopt;
  if (!watch_files(claim, directory, names)) {
    state = {.checks_needed = kMaxChecksNeeded};
    return std::nullopt;
  }
  return state.ticket = ++last_ticket_;
}

bool FileWatcher::watch_files(const Digest& claim, const std::string& directory, const std::string& names) {
  if (!can_be_watched(directory)) return false;
  if (!events_) events_ = Handle(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  for (const std::string_view name : split(names, '\0')) {
    if (name.empty()) continue;
    const std::string path = join_path(directory, name);
    if (watches_.size() >= max_watches_ || !can_be_watched(path)) return false;
    const int watch = inotify_add_watch(events_.get(), path.c_str(), kChanges);
    if (watch < 0) return false;
    if (!watches_.contains(watch)) {
      const Writers writers = watch_openings(events_, path);
      if (writers == Writers::Anyone) {
        inotify_rm_watch(events_.get(), watch);
        return false;
      }
      watches_[watch].is_roots = writers == Writers::OnlyRoot;
    }
    watches_[watch].claims.push_back(claim);
    claims_[claim].has_roots_files |= watches_[watch].is_roots;
    ++dependencies_;
  }
  return true;
}

void FileWatcher::confirm(const Digest& claim, uint64_t ticket) {
  const std::lock_guard lock(mutex_);
  const auto found = claims_.find(claim);
  if (found == claims_.end() || found->second.ticket != ticket) return;
  Claim& state = found->second;
  state.holds_until = state.has_roots_files ? Clock::now() + kTrustInRootsFiles : Clock::time_point::max();
}

}  // namespace kiln
