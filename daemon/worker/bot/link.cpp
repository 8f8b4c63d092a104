#include "daemon/worker/bot/link.h"

#include "common/files.h"
#include "daemon/reapi/cas_client.h"

namespace kiln {
namespace {

std::string read_token(const std::string& path) {
  if (path.empty()) return "";
  std::string token = read_file(path, 64 << 10);
  token.erase(token.find_last_not_of(" \t\r\n") + 1);
  if (token.empty()) throw std::runtime_error(path + " holds no token");
  return token;
}

}  // namespace

ServerAddress address_to_join(const WorkerOptions& options) {
  return {.url = options.join,
          .token = read_token(options.token_file),
          .ca_file = options.tls_ca,
          .certificate_file = options.tls_cert,
          .key_file = options.tls_key};
}

SchedulerLink::SchedulerLink(const WorkerOptions& options)
    : connection(address_to_join(options)),
      capabilities(ask_capabilities(connection, std::chrono::seconds(10)).cache_capabilities()) {}

}  // namespace kiln
