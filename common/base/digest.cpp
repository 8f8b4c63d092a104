#include "common/base/digest.h"

#include <xxhash.h>

#include <bit>
#include <cinttypes>
#include <cstdio>
#include <new>
#include <stdexcept>

namespace kiln {
namespace {

Digest canonical(XXH128_hash_t hash) {
  XXH128_canonical_t bytes;
  XXH128_canonicalFromHash(&bytes, hash);
  return std::bit_cast<Digest>(bytes);
}

}  // namespace

Digest Digest::from_raw(std::string_view raw) {
  Digest digest;
  if (raw.size() != digest.bytes.size()) throw std::runtime_error("a digest has the wrong length");
  raw.copy(digest.bytes.data(), raw.size());
  return digest;
}

std::string Digest::hex() const {
  const auto stored = std::bit_cast<XXH128_canonical_t>(*this);
  const XXH128_hash_t hash = XXH128_hashFromCanonical(&stored);
  std::array<char, 33> text{};
  std::snprintf(text.data(), text.size(), "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
  return text.data();
}

Digest digest_of(std::string_view bytes, uint64_t seed) {
  return canonical(XXH3_128bits_withSeed(bytes.data(), bytes.size(), seed));
}

Hasher::Hasher() : state_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
  if (!state_) throw std::bad_alloc();
  XXH3_128bits_reset(state_.get());
}

void Hasher::add(std::string_view bytes) { XXH3_128bits_update(state_.get(), bytes.data(), bytes.size()); }

void Hasher::add_field(std::string_view bytes) {
  add(std::to_string(bytes.size()) + ':');
  add(bytes);
}

Digest Hasher::finish() const { return canonical(XXH3_128bits_digest(state_.get())); }

}  // namespace kiln
