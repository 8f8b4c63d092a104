#pragma once

#include <cstdint>
#include <string>

namespace kiln {

struct ListenAddress {
  std::string host;  // An IPv6 address keeps its brackets.
  bool is_loopback = false;
  uint16_t port = 0;
};

// Throws unless the text reads HOST:PORT.
ListenAddress parse_listen_address(const std::string& text, const std::string& flag = "--listen");

}  // namespace kiln
