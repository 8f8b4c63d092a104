#include "daemon/inputs/files/mount_epoch.h"

// A stamp holds its volume's serial number, which a mount does not hand on to another.
namespace kiln {

MountEpoch::MountEpoch() = default;

void MountEpoch::catch_up() {}

}  // namespace kiln
