#include "daemon/report/wording.h"

#include <fmt/format.h>

namespace kiln {

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

std::string size_text(uint64_t bytes) {
  auto size = static_cast<double>(bytes);
  for (const char* unit : {"kB", "MB", "GB"}) {
    size /= 1000;
    if (size < 1000) return fmt::format("{:.1f} {}", size, unit);
  }
  return fmt::format("{:.1f} TB", size / 1000);
}

std::string duration_text(uint64_t microseconds) {
  const uint64_t seconds = microseconds / 1'000'000;
  if (seconds == 0) return fmt::format("{} ms", microseconds / 1000);
  if (seconds < 60) return fmt::format("{:.1f} s", seconds_of(microseconds));
  if (seconds < 3600) return fmt::format("{} min {} s", seconds / 60, seconds % 60);
  return fmt::format("{} h {} min", seconds / 3600, seconds / 60 % 60);
}

std::string plain(std::string_view text) {
  std::string line(text);
  std::ranges::replace_if(
      line, [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }, '?');
  return line;
}

std::string table_as_text(const Table& table) {
  std::string text;
  for (const Strings& row : table) {
    text += fmt::format("{:<26}", plain(row[0]));
    for (size_t column = 1; column < row.size(); ++column) text += fmt::format("{:>8}  ", plain(row[column]));
    text = text.substr(0, text.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

std::string table_as_markdown(const Table& table) {
  std::string text;
  for (const Strings& row : table) {
    for (const std::string& cell : row) {
      text += cell.starts_with(' ') ? "| &emsp;" : "| ";
      for (const char letter : plain(trimmed(cell)))
        text.append(has_text("\\|`*[]<>&~$", {&letter, 1}) ? "\\" : "") += letter;
      text += ' ';
    }
    text += "|\n";
    if (&row != &table.front()) continue;
    for (size_t column = 0; column < row.size(); ++column) text += column == 0 ? "|---" : "|---:";
    text += "|\n";
  }
  return text;
}

}  // namespace kiln
