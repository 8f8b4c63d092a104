#include "common/base/words.h"

#include <array>
#include <cctype>
#include <utility>

namespace kiln {
namespace {

struct Syntax {
  std::string_view quotes;
  // What a backslash protects outside quotes, in double ones and in single ones. Unset: anything.
  std::array<std::optional<std::string_view>, 3> escapable;
  std::string_view refused;  // Outside quotes.
};

bool escapes(const Syntax& syntax, char quote, std::string_view next) {
  const std::optional<std::string_view>& escapable = syntax.escapable[quote == 0 ? 0 : quote == '"' ? 1 : 2];
  return !next.empty() && (!escapable || has_text(*escapable, next));
}

std::optional<Strings> split_words(std::string_view text, const Syntax& syntax) {
  Strings words;
  bool in_word = false;
  char quote = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    char letter = text[at];
    if (quote == 0 && std::isspace(static_cast<unsigned char>(letter)) != 0) {
      in_word = false;
      continue;
    }
    if (!in_word) words.emplace_back();
    in_word = true;
    if (letter == '\\' && escapes(syntax, quote, text.substr(at + 1, 1))) {
      letter = text[++at];
    } else if (quote == 0 ? has_text(syntax.quotes, {&letter, 1}) : letter == quote) {
      quote = quote == 0 ? letter : '\0';
      continue;
    } else if (quote == 0 && has_text(syntax.refused, {&letter, 1})) {
      return std::nullopt;
    }
    words.back() += letter;
  }
  if (quote != 0 && !syntax.refused.empty()) return std::nullopt;
  return words;
}

}  // namespace

Strings split_response_file(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);  // clang skips it; gcc fails by itself.
  return *split_words(text, {.quotes = "\"'"});
}

Strings split_windows_words(std::string_view text) {
  Strings words;
  bool in_word = false;
  bool in_quotes = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (!in_quotes && has_text(" \t\r\n", text.substr(at, 1))) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    const size_t backslashes = std::min(text.find_first_not_of('\\', at), text.size()) - at;
    if (!text.substr(at + backslashes).starts_with('"')) {
      const size_t length = std::max<size_t>(backslashes, 1);
      words.back() += text.substr(at, length);
      at += length - 1;
      continue;
    }
    words.back().append(backslashes / 2, '\\');
    at += backslashes;
    const bool is_doubled = backslashes % 2 == 0 && in_quotes && text.substr(at + 1).starts_with('"');
    if (is_doubled) ++at;
    if (is_doubled || backslashes % 2 == 1) {
      words.back() += '"';
    } else {
      in_quotes = !in_quotes;
    }
  }
  return words;
}

std::string join_windows_words(const Strings& words) {
  std::string line;
  for (const std::string& word : words) {
    if (!line.empty()) line += ' ';
    if (!word.empty() && word.find_first_of(" \t\r\n\"") == std::string::npos) {
      line += word;
      continue;
    }
    line += '"';
    size_t backslashes = 0;
    for (const char letter : word) {
      if (letter == '"') line.append(backslashes + 1, '\\');
      backslashes = letter == '\\' ? backslashes + 1 : 0;
      line += letter;
    }
    line.append(backslashes, '\\').push_back('"');
  }
  return line;
}

Strings split_nvcc_words(std::string_view text) {
  return *split_words(text, {.quotes = "\"", .escapable = {"\"\\ ", "\"\\ "}});
}

std::vector<std::string_view> split_host_list(std::string_view text) {
  std::vector<std::string_view> pieces;
  size_t start = 0;
  bool is_quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    is_quoted ^= text[at] == '"';
    if (is_quoted || at == start || (text[at] != ',' && text[at] != ' ')) continue;
    pieces.push_back(text.substr(start, at - start));
    start = at;
  }
  pieces.push_back(text.substr(start));
  return pieces;
}

Strings split_nvcc_list(std::string_view text) {
  Strings items(1);
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\' && at + 1 < text.size()) {
      items.back() += text.substr(at++, 2);
    } else if (text[at] == ',' && !quoted) {
      items.emplace_back();
    } else {
      quoted ^= text[at] == '"';
      items.back() += text[at];
    }
  }
  std::erase(items, "");
  return items;
}

std::optional<Strings> split_shell_words(std::string_view text) {
  if (has_substitution(text) || text.find_first_of("\n\r\v\f") != std::string_view::npos) return std::nullopt;
  return split_words(text,
                     {.quotes = "\"'", .escapable = {std::nullopt, "\"\\", ""}, .refused = "*?[{~#;&|<>()"});
}

bool has_substitution(std::string_view text) { return text.find_first_of("$`") != std::string_view::npos; }

}  // namespace kiln
