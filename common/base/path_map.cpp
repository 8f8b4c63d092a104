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

}  // namespace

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

// In one pass, since a root's own name may look numbered. There are at most ten, so a number has one digit.
std::string PathMap::to_local(std::string_view text) const {
  std::string result;
  size_t copied = 0;
  for (size_t at = text.find(kNumberedRoots); at != std::string_view::npos;
       at = text.find(kNumberedRoots, std::max(at + 1, copied))) {
    const size_t digit = at + kNumberedRoots.size();
    const size_t index = std::string_view("0123456789").find(digit < text.size() ? text[digit] : ' ');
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
