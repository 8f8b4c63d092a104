#include "common/formats/packed_code.h"

#include <charconv>
#include <cstdint>

#include "common/base/text.h"

namespace kiln {
namespace {

constexpr std::string_view kSection = "\".section ";
constexpr std::string_view kLabel = R"("fatbinData:\n")";
constexpr std::string_view kWords = "\".quad ";
constexpr std::string_view kLineEnd = R"(\n")";

// `list` is like `0x00100001ba55ed50, 0x0000000000000000\n"`.
bool append_words(std::string_view list, std::string& bytes) {
  while (list != kLineEnd) {
    list.remove_prefix(std::min(list.find_first_not_of(", "), list.size()));
    if (!list.starts_with("0x")) return false;
    uint64_t word = 0;
    const auto [end, error] = std::from_chars(list.data() + 2, list.data() + list.size(), word, 16);
    if (error != std::errc()) return false;
    bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
    list.remove_prefix(end - list.data());
  }
  return true;
}

}  // namespace

std::optional<PackedCode> read_packed_code(std::string_view text) {
  PackedCode code;
  bool is_in_data = false;
  for (const std::string_view line : split(text, '\n')) {
    ++code.line_count;
    if (line.starts_with(kWords)) {
      if (!is_in_data || !append_words(line.substr(kWords.size()), code.bytes)) return std::nullopt;
      continue;
    }
    is_in_data = line == kLabel && code.bytes.empty();
    if (line.starts_with(kSection) && code.bytes.empty())
      code.section = line.substr(kSection.size(), line.find(',') - kSection.size());
    (code.frame += line) += '\n';
  }
  const std::string declared = " fatbinData[" + std::to_string(code.bytes.size() / sizeof(uint64_t)) + "];";
  if (code.section.empty() || code.bytes.empty() || !has_text(code.frame, declared)) return std::nullopt;
  code.frame = replace_all(code.frame, declared, " fatbinData[];");
  return code;
}

}  // namespace kiln
