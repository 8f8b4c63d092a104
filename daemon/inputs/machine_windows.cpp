#include "common/environment.h"
#include "daemon/inputs/machine.h"

namespace kiln {

// With the machine's name, since a hypervisor can hide features of equal processors.
std::string cpu_identity() {
  return std::string(Environment::of_this_process().value_or("PROCESSOR_IDENTIFIER", "")) + host_identity();
}

std::string host_identity() {
  return std::string(Environment::of_this_process().value_or("COMPUTERNAME", ""));
}

}  // namespace kiln
