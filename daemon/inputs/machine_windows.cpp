#include "common/environment.h"
#include "daemon/inputs/machine.h"

namespace kiln {

// With the machine's name, since a hypervisor can hide features of equal processors.
const std::string& cpu_identity() {
  static const std::string identity = [] {
    const Environment environment = Environment::of_this_process();
    return std::string(environment.value_or("PROCESSOR_IDENTIFIER", ""))
        .append(environment.value_or("COMPUTERNAME", ""));
  }();
  return identity;
}

}  // namespace kiln
