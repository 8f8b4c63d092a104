#include <numeric>

#include "common/base/encoding.h"
#include "common/os/environment.h"
#include "daemon/inputs/files/machine.h"

namespace kiln {

// With the machine's name, since a hypervisor can hide features of equal processors.
std::string cpu_identity() {
  return std::string(Environment::of_this_process().value_or("PROCESSOR_IDENTIFIER", "")) + host_identity();
}

std::string host_identity() {
  return std::string(Environment::of_this_process().value_or("COMPUTERNAME", ""));
}

const std::string& code_page_identity() {
  static const std::string letters = [] {
    std::string bytes(128, '\0');
    std::iota(bytes.begin(), bytes.end(), '\x80');
    return from_ansi(bytes);
  }();
  return letters;
}

}  // namespace kiln
