#include <ws2tcpip.h>

#include "daemon/reapi/loopback.h"

namespace kiln {

bool is_loopback_number(const std::string& host) {
  in_addr version_4{};
  in6_addr version_6{};
  if (inet_pton(AF_INET, host.c_str(), &version_4) == 1) return ntohl(version_4.s_addr) >> 24 == 127;
  return host.starts_with('[') &&
         inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &version_6) == 1 &&
         IN6_IS_ADDR_LOOPBACK(&version_6);
}

}  // namespace kiln
