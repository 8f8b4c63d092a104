#include <sys/utsname.h>

#include "common/base/text.h"
#include "daemon/reapi/toolchain.h"

namespace kiln {

re::Platform own_platform() {
  utsname system{};
  uname(&system);
  const std::string machine = system.machine;
  return platform_of(machine == "aarch64" ? "arm-a64" : replace_all(machine, "_", "-"), "linux");
}

}  // namespace kiln
