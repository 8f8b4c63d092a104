#include <ws2tcpip.h>

#include "daemon/web/sockets.h"

namespace kiln {

void start_sockets() {
  WSADATA unused;
  WSAStartup(MAKEWORD(2, 2), &unused);
}

uint16_t port_of_socket(intptr_t socket) {
  sockaddr_in6 address{};  // An IPv4 address has its port in the same place.
  int size = sizeof address;
  getsockname(static_cast<SOCKET>(socket), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

}  // namespace kiln
