#include "daemon/worker/listen/credentials.h"

#include <grpcpp/security/server_credentials.h>
#include <openssl/pem.h>

#include "common/os/files.h"

namespace kiln {
namespace {

constexpr size_t kMaxPemBytes = 4 << 20;

template <typename Object, typename Reader>
auto parse_pem(const std::string& path, const std::string& text, const char* what, Reader read,
               void (*release)(Object*)) {
  const std::unique_ptr<BIO, int (*)(BIO*)> input(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())),
                                                  BIO_free);
  const auto no_passphrase = [](char*, int, int, void*) { return -1; };
  std::unique_ptr<Object, void (*)(Object*)> object(read(input.get(), nullptr, no_passphrase, nullptr),
                                                    release);
  if (!object) throw std::runtime_error(path + " holds no " + what + " in PEM form");
  return object;
}

}  // namespace

std::shared_ptr<grpc::ServerCredentials> server_credentials(const WorkerOptions& options, bool is_loopback) {
  const bool has_tls = !options.tls_cert.empty();
  if (!has_tls && !options.tls_ca.empty())
    throw std::runtime_error("--tls-ca needs --tls-cert and --tls-key");
  const bool knows_its_clients = has_tls && !(options.tls_ca.empty() && options.tokens.empty());
  if (!is_loopback && !knows_its_clients && !options.allow_insecure) {
    throw std::runtime_error(options.listen +
                             " is open to other machines; give --tls-cert and --tls-key with " +
                             "--tokens or --tls-ca, or else --allow-insecure");
  }
  if (!has_tls) return grpc::InsecureServerCredentials();

  // gRPC would say only that it cannot listen.
  const std::string key = read_file(options.tls_key, kMaxPemBytes);
  const std::string chain = read_file(options.tls_cert, kMaxPemBytes);
  const auto certificate = parse_pem(options.tls_cert, chain, "certificate", PEM_read_bio_X509, X509_free);
  const auto parsed_key =
      parse_pem(options.tls_key, key, "unencrypted key", PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (X509_check_private_key(certificate.get(), parsed_key.get()) != 1)
    throw std::runtime_error(options.tls_key + " is not the key of " + options.tls_cert);

  grpc::SslServerCredentialsOptions tls(options.tls_ca.empty()
                                            ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                            : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  tls.pem_key_cert_pairs.push_back({key, chain});
  if (!options.tls_ca.empty()) {
    tls.pem_root_certs = read_file(options.tls_ca, kMaxPemBytes);
    parse_pem(options.tls_ca, tls.pem_root_certs, "certificate", PEM_read_bio_X509, X509_free);
  }
  return grpc::SslServerCredentials(tls);
}

}  // namespace kiln
