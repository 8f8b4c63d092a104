#pragma once

#include <cstdint>

// What libevent leaves to the system.
namespace kiln {

void start_sockets();
uint16_t port_of_socket(intptr_t socket);

}  // namespace kiln
