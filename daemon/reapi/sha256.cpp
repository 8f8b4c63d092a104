#include "daemon/reapi/sha256.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <array>
#include <stdexcept>

namespace kiln {

Sha256::Sha256() : state_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (!state_ || EVP_DigestInit_ex(state_.get(), EVP_sha256(), nullptr) != 1)
    throw std::runtime_error("OpenSSL offers no SHA-256");
}

void Sha256::add(std::string_view bytes) {
  EVP_DigestUpdate(state_.get(), bytes.data(), bytes.size());
  size_ += static_cast<int64_t>(bytes.size());
}

re::Digest Sha256::finish() {
  std::array<unsigned char, 32> hash{};
  EVP_DigestFinal_ex(state_.get(), hash.data(), nullptr);
  re::Digest digest;
  digest.set_hash(fmt::format("{:02x}", fmt::join(hash, "")));
  digest.set_size_bytes(size_);
  return digest;
}

re::Digest sha256_of(std::string_view bytes) {
  return sha256_of_source([&](const Sink& sink) { sink(bytes); });
}

re::Digest sha256_of_source(const Source& source) {
  Sha256 hasher;
  source([&](std::string_view chunk) { hasher.add(chunk); });
  return hasher.finish();
}

re::Digest sha256_of_file(const std::string& path) {
  return sha256_of_source([&](const Sink& sink) { read_chunks(open_for_reading(path), sink); });
}

bool is_well_formed(const re::Digest& digest) {
  return digest.hash().size() == 64 && digest.size_bytes() >= 0 &&
         digest.hash().find_first_not_of("0123456789abcdef") == std::string::npos;
}

std::string name_of(const re::Digest& digest) {
  return digest.hash() + '/' + std::to_string(digest.size_bytes());
}

}  // namespace kiln
