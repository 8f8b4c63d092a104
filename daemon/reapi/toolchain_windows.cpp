

#include "common/os/environment.h"
#include "daemon/reapi/toolchain.h"

namespace kiln {

re::Platform own_platform() {
  const bool is_arm = Environment::of_this_process().value_or("PROCESSOR_ARCHITECTURE", "") == "ARM64";
  return platform_of(is_arm ? "arm-a64" : "x86-64", "windows");
}

}  // namespace kiln
