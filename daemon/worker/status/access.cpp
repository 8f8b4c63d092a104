#include "daemon/worker/status/access.h"

#include <fmt/format.h>
#include <openssl/crypto.h>

#include "common/base/text.h"
#include "daemon/reapi/sha256.h"
#include "daemon/reapi/token.h"

namespace kiln {
namespace {

std::vector<std::string_view> words_of(std::string_view line) {
  constexpr std::string_view kBlanks = " \t\r";
  std::vector<std::string_view> words;
  for (size_t start = line.find_first_not_of(kBlanks); start < line.size() && line[start] != '#';) {
    words.push_back(line.substr(start, line.find_first_of(kBlanks, start) - start));
    start = line.find_first_not_of(kBlanks, start + words.back().size());
  }
  return words;
}

}  // namespace

Access::Access(const std::string& tokens_file) {
  if (tokens_file.empty()) return;
  const std::string text = decode_text_file(read_file(tokens_file, 1 << 20), Unmarked::Utf8);
  size_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    const std::vector<std::string_view> words = words_of(line);
    if (words.empty()) continue;
    if (words.size() != 2 || (words[0] != "read-only" && words[0] != "read-write") ||
        !fits_into_header(words[1])) {
      throw std::runtime_error(
          fmt::format("{}:{}: expected 'read-only TOKEN' or 'read-write TOKEN', in printable ASCII",
                      tokens_file, number));
    }
    const std::string hash = sha256_of(words[1]).hash();
    if (std::ranges::any_of(hashed_tokens_, [&](const auto& known) { return known.first == hash; }))
      throw std::runtime_error(fmt::format("{}:{}: this token is listed twice", tokens_file, number));
    hashed_tokens_.emplace_back(hash, words[0] == "read-only" ? Right::Read : Right::Write);
  }
  if (hashed_tokens_.empty()) throw std::runtime_error(tokens_file + " lists no token");
}

Right Access::right_of(std::string_view authorization) const {
  if (hashed_tokens_.empty()) return Right::Write;
  constexpr std::string_view kScheme = "bearer ";
  if (lower_case(authorization.substr(0, kScheme.size())) != kScheme) return Right::None;
  // Hashes have one length, so the time tells nothing about a token.
  const std::string hash = sha256_of(authorization.substr(kScheme.size())).hash();
  Right right = Right::None;
  for (const auto& [known, granted] : hashed_tokens_) {
    if (CRYPTO_memcmp(known.data(), hash.data(), hash.size()) == 0) right = granted;
  }
  return right;
}

}  // namespace kiln
