#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

struct XXH3_state_s;

namespace kiln {

// XXH3-128, in its canonical byte order.
struct Digest {
  std::array<char, 16> bytes{};

  // Throws unless `raw` has a digest's length.
  static Digest from_raw(std::string_view raw);
  std::string_view view() const { return {bytes.data(), bytes.size()}; }
  std::string raw() const { return std::string(view()); }
  std::string hex() const;
  auto operator<=>(const Digest&) const = default;
};

Digest digest_of(std::string_view bytes, uint64_t seed = 0);

class Hasher {
 public:
  Hasher();
  void add(std::string_view bytes);
  // Keeps ("ab", "c") apart from ("a", "bc").
  void add_field(std::string_view bytes);
  Digest finish() const;

 private:
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
};

}  // namespace kiln

template <>
struct std::hash<kiln::Digest> {
  size_t operator()(const kiln::Digest& digest) const noexcept {
    size_t word = 0;
    std::memcpy(&word, digest.bytes.data(), sizeof word);
    return word;
  }
};
