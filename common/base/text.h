#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/paths.h"

namespace kiln {

using Strings = std::vector<std::string>;

// Keeps empty pieces. The pieces point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
std::string_view trimmed(std::string_view text);
// For another machine's words on the user's terminal: short, and without control characters.
std::string printable_line(std::string_view text);
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);

inline bool has_text(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

template <typename Range, typename Value>
bool contains(const Range& range, const Value& value) {
  return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

}  // namespace kiln
