#include "daemon/worker/status/address.h"

#include <charconv>
#include <stdexcept>

#include "common/base/text.h"
#include "daemon/reapi/loopback.h"

namespace kiln {

ListenAddress parse_listen_address(const std::string& text, const std::string& flag) {
  const size_t colon = text.rfind(':');
  const std::string host = colon == std::string::npos ? "" : text.substr(0, colon);
  const char* const end = text.data() + text.size();
  uint16_t port = 0;
  const auto [stop, error] = std::from_chars(host.empty() ? end : &text[colon + 1], end, port);
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  if (host.empty() || error != std::errc() || stop != end || (contains(host, ':') && !is_bracketed))
    throw std::runtime_error(flag + " takes HOST:PORT, such as 127.0.0.1:8980 or [::]:8980");
  return {host, is_loopback_host(host), port};
}

}  // namespace kiln
