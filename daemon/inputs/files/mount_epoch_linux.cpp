#include <fcntl.h>
#include <poll.h>

#include "daemon/inputs/files/mount_epoch.h"

namespace kiln {

MountEpoch::MountEpoch() : mounts_(open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC)) {}

void MountEpoch::catch_up() {
  // The kernel reports a change only once, so another thread must wait until this one has counted it.
  const std::lock_guard lock(mutex_);
  pollfd waiting{mounts_.get(), POLLPRI, 0};
  if (!mounts_ || poll(&waiting, 1, 0) != 0) ++epoch_;
}

}  // namespace kiln
