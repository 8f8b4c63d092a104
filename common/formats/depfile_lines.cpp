#include "common/formats/depfile_lines.h"

#include "common/base/text.h"

namespace kiln {
namespace {

// What stands before the blank that each name has.
std::string_view line_break(DepfileStyle style) { return style == DepfileStyle::Gcc ? " \\\n" : " \\\n "; }

}  // namespace

std::string join_depfile_lines(std::string_view rest, DepfileStyle style) {
  return replace_all(rest, line_break(style), "");
}

std::string break_depfile_lines(std::string_view target, std::string_view rest, DepfileStyle style) {
  const bool is_gcc = style == DepfileStyle::Gcc;
  std::string text(target);
  text.reserve(target.size() + rest.size() + rest.size() / 8);
  const std::string_view rule = rest.substr(0, rest.find('\n'));
  size_t start = std::min(rule.find(' '), rule.size());
  text += rule.substr(0, start);
  for (size_t column = text.size(); start < rule.size();) {
    size_t escapes = 0;
    size_t end = rule.find(' ', start + 1);
    for (; end != std::string_view::npos && rule[end - 1] == '\\'; end = rule.find(' ', end + 1)) ++escapes;
    const std::string_view name = rule.substr(start, end - start);  // With its blank.
    const size_t width = name.size() - (is_gcc ? 0 : escapes);
    if (column + width > 73) {
      text += line_break(style);
      column = is_gcc ? 0 : 2;
    }
    text += name;
    column += width;
    start += name.size();
  }
  return text.append(rest.substr(rule.size()));
}

}  // namespace kiln
