#pragma once

#include <string>

namespace kiln {

struct ListenAddress {
  std::string host;  // An IPv6 address keeps its brackets.
  bool is_loopback = false;
};

// Throws unless the text reads HOST:PORT.
ListenAddress parse_listen_address(const std::string& text);

}  // namespace kiln
