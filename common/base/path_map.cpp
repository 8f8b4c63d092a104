#include "common/base/path_map.h"

#include <cctype>

namespace kiln {
namespace {

bool is_in_name(char letter) {
  const auto byte = static_cast<unsigned char>(letter);
  return std::isalnum(byte) != 0 || has_text("_-.+~", {&letter, 1}) || byte >= 0x80;
}

bool ends_name(std::string_view rest) { return rest.empty() || has_text("/\"'=,:\n", rest.substr(0, 1)); }

// A path begins after a separator, a colour code, or an option such as -isystem.
bool starts_path(std::string_view before) {
  size_t word = before.size();
  while (word > 0 && is_in_name(before[word - 1])) --word;
  if (word > 0 && before[word - 1] == '/') return false;
  const std::string_view last = before.substr(word);
  const bool is_colour =
      (last.ends_with('m') || last.ends_with('K')) && word > 0 && has_text("[;", before.substr(word - 1, 1));
  // In a UTF-8 locale, gcc opens a quotation with this.
  return last.empty() || last.starts_with('-') || is_colour || last == "‘";
}

std::string escaped(std::string_view path, char mark, unsigned radix, bool (*is_plain)(unsigned char)) {
  std::string text;
  for (const unsigned char byte : path) {
    if (is_plain(byte)) {
      text += static_cast<char>(byte);
      continue;
    }
    text += mark;
    for (unsigned place = radix == 8 ? 64 : 16; place > 0; place /= radix)
      text += "0123456789ABCDEF"[byte / place % radix];
  }
  return text;
}

}  // namespace

Strings PathMap::spellings(size_t index) const {
  const auto is_ascii = [](unsigned char byte) { return byte < 0x80; };
  const auto is_for_url = [](unsigned char byte) {
    return std::isalnum(byte) != 0 ||
           contains(std::string_view("/-._~!$&'()*+,;=:@"), static_cast<char>(byte));
  };
  const std::string& root = directories_[index];
  Strings all = {root};
  for (const std::string& other : {escaped(root, '\\', 8, is_ascii), escaped(root, '%', 16, is_for_url)}) {
    if (other != root) all.push_back(other);
  }
  return all;
}

RootSet PathMap::above(std::string_view path) const {
  RootSet found = 0;
  for (size_t index = 0; index < directories_.size(); ++index)
    found |= is_within(path, directories_[index]) ? root_bit(index) : 0;
  return found;
}

RootSet PathMap::held_in(std::string_view text) const {
  RootSet found = 0;
  for (size_t index = 0; index < directories_.size() && contains(text, '/'); ++index) {
    for (const std::string& spelling : spellings(index))
      found |= has_text(text, spelling) ? root_bit(index) : 0;
  }
  return found;
}

std::optional<size_t> PathMap::index_of(std::string_view path) const {
  std::optional<size_t> best;
  for (size_t index = 0; index < directories_.size(); ++index) {
    const std::string& root = directories_[index];
    const bool holds = path.starts_with(root) && ends_name(path.substr(root.size()));
    if (holds && (!best || root.size() > directories_[*best].size())) best = index;
  }
  return best;
}

std::string PathMap::to_portable(std::string_view text) const {
  std::string result;
  size_t copied = 0;
  for (size_t at = text.find('/'); !empty() && at != std::string_view::npos;
       at = text.find('/', std::max(at + 1, copied))) {
    const std::optional<size_t> index = index_of(text.substr(at));
    if (!index || !starts_path(text.substr(0, at))) continue;
    result.append(text.substr(copied, at - copied)).append(numbered_root(*index));
    copied = at + directories_[*index].size();
  }
  return result.append(text.substr(copied));
}

// In one pass, since a root's own name may look numbered. A number has one digit.
std::string PathMap::to_local(std::string_view text) const {
  std::string result;
  size_t copied = 0;
  for (size_t at = text.find(kNumberedRoots); at != std::string_view::npos;
       at = text.find(kNumberedRoots, std::max(at + 1, copied))) {
    const size_t digit = at + kNumberedRoots.size();
    const size_t index = kRootDigits.find(digit < text.size() ? text[digit] : ' ');
    if (index >= directories_.size()) continue;
    result.append(text.substr(copied, at - copied)).append(directories_[index]);
    copied = digit + 1;
  }
  return result.append(text.substr(copied));
}

PathMap PathMap::escaped_for_make() const {
  PathMap escaped = *this;
  for (std::string& root : escaped.directories_) root = replace_all(root, " ", "\\ ");
  return escaped;
}

}  // namespace kiln
