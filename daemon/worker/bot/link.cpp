#include "daemon/worker/bot/link.h"

#include "daemon/reapi/cas_client.h"
#include "daemon/reapi/token.h"

namespace kiln {
namespace {

std::string read_token(const std::string& path) {
  std::string token = token_from("", path);
  if (token.empty() && !path.empty()) throw std::runtime_error(path + " holds no token");
  return token;
}

}  // namespace

ServerAddress address_to_join(const WorkerOptions& options) {
  return {.url = options.join,
          .token = read_token(options.token_file),
          .ca_file = options.tls_ca,
          .certificate_file = options.tls_cert,
          .key_file = options.tls_key,
          .allows_cleartext_token = options.allow_insecure};
}

SchedulerLink::SchedulerLink(const WorkerOptions& options)
    : connection(address_to_join(options)),
      capabilities(ask_capabilities(connection, std::chrono::seconds(10)).cache_capabilities()) {}

}  // namespace kiln
