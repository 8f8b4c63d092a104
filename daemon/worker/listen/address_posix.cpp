#include <arpa/inet.h>

#include <charconv>
#include <stdexcept>

#include "common/text.h"
#include "daemon/worker/listen/address.h"

namespace kiln {
namespace {

bool is_loopback(const std::string& host) {
  in_addr version_4{};
  in6_addr version_6{};
  if (inet_pton(AF_INET, host.c_str(), &version_4) == 1)
    return ntohl(version_4.s_addr) >> 24 == IN_LOOPBACKNET;
  if (host.starts_with('[') && inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &version_6) == 1)
    return IN6_IS_ADDR_LOOPBACK(&version_6);
  return host == "localhost";
}

}  // namespace

ListenAddress parse_listen_address(const std::string& text) {
  const size_t colon = text.rfind(':');
  const std::string host = colon == std::string::npos ? "" : text.substr(0, colon);
  const char* const end = text.data() + text.size();
  uint16_t port = 0;
  const auto [stop, error] = std::from_chars(text.data() + colon + 1, end, port);
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  if (host.empty() || error != std::errc() || stop != end || (contains(host, ':') && !is_bracketed))
    throw std::runtime_error("--listen takes HOST:PORT, such as 127.0.0.1:8980 or [::]:8980");
  return {host, is_loopback(host)};
}

}  // namespace kiln
