#include <netinet/in.h>
#include <sys/socket.h>

#include "daemon/web/sockets.h"

namespace kiln {

void start_sockets() {}

uint16_t port_of_socket(intptr_t socket) {
  sockaddr_in6 address{};  // An IPv4 address has its port in the same place.
  socklen_t size = sizeof address;
  getsockname(static_cast<int>(socket), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

}  // namespace kiln
