#include "common/text.h"

#include <cctype>

namespace kiln {

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  pieces.push_back(text);
  return pieces;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpace)));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string printable_line(std::string_view text) {
  std::string line(text.substr(0, 400));
  std::ranges::replace_if(
      line, [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }, ' ');
  return line;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view parent_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? "." : path.substr(0, std::max<size_t>(slash, 1));
}

std::string_view stem_of(std::string_view path) {
  const std::string_view name = base_name(path);
  return name.substr(0, name.rfind('.'));
}

std::string_view extension_of(std::string_view path) { return base_name(path).substr(stem_of(path).size()); }

std::string join_path(std::string_view directory, std::string_view name) {
  if (directory.empty() || name.starts_with('/')) return std::string(name);
  std::string path;
  path.reserve(directory.size() + name.size() + 1);
  path = directory;
  if (!path.ends_with('/')) path += '/';
  return path += name;
}

std::string absolute_path(std::string_view directory, std::string_view path) {
  std::string joined = join_path(directory, path);
  if (!has_text(joined, "/.") && !has_text(joined, "//") && !joined.ends_with('/')) return joined;
  std::string clean;
  for (const std::string_view name : split(joined, '/')) {
    if (!name.empty() && name != ".") clean.append("/").append(name);
  }
  return clean.empty() ? "/" : clean;
}

}  // namespace kiln
