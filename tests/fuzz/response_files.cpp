// The encodings of response files, and the ways of splitting them into words.

#include <system_error>

#include "common/base/words.h"
#include "tests/fuzz/fuzz.h"

namespace kiln::fuzz {
namespace {

std::string in_double_quotes(const Strings& words) {
  std::string line;
  for (const std::string& word : words)
    line += '"' + replace_all(replace_all(word, "\\", "\\\\"), "\"", "\\\"") + "\" ";
  return line;
}

void check_quoting(std::string_view text) {
  for (const Strings& words : {lines_of(text), split_windows_words(text)})
    REQUIRE(split_windows_words(join_windows_words(words)) == words);
  for (const auto split_words : {split_response_file, split_nvcc_words}) {
    const Strings words = split_words(text);
    REQUIRE(split_words(in_double_quotes(words)) == words);
  }
  if (const std::optional<Strings> words = split_shell_words(text))
    REQUIRE(split_shell_words(in_double_quotes(*words)) == words);
}

void check_lists(std::string_view text) {
  std::string joined;
  for (const std::string_view piece : split_host_list(text)) joined += piece;
  REQUIRE(joined == text);
  for (const std::string& item : split_nvcc_list(text)) REQUIRE(split_nvcc_list(item) == Strings{item});
}

const Target kResponseFile("response_file", [](std::string_view input) {
  std::string text;
  try {
    text = decode_text_file(input, Unmarked::Ansi);
  } catch (const std::system_error&) {
    REQUIRE(input.starts_with("\xFF\xFE") || input.starts_with("\xFE\xFF"));
    return;
  }
  if (input.starts_with("\xFF\xFE")) REQUIRE(to_utf16_file(text) == input.substr(0, input.size() / 2 * 2));
  check_quoting(text);
  check_lists(text);
});

}  // namespace
}  // namespace kiln::fuzz
