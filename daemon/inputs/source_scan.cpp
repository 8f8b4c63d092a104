#include "daemon/inputs/source_scan.h"

#include "common/text.h"

namespace kiln {
namespace {

void add_names(std::string_view directive, std::string& names) {
  for (size_t open = directive.find_first_of("<\""); open != std::string_view::npos;) {
    const size_t close = directive.find_first_of("<>\"", open + 1);
    if (close == std::string_view::npos) break;
    const std::string_view name = directive.substr(open + 1, close - open - 1);
    const bool is_closed = directive[close] == (directive[open] == '<' ? '>' : '"');
    if (is_closed && !name.empty() && name.size() < kMaxPathLength) names.append(name).push_back('\0');
    open = directive.find_first_of("<\"", is_closed ? close + 1 : close);
  }
}

}  // namespace

std::string read_if_text(const std::string& path) {
  struct NotText {};
  std::string text;
  try {
    read_chunks(open_for_reading(path), [&](std::string_view chunk) {
      if (text.empty() && has_text(chunk.substr(0, 64), {"\0", 1})) throw NotText{};
      text += chunk;
    });
  } catch (const NotText&) {
    return {};
  }
  return text;
}

SourceScan scan_source(std::string_view text) {
  SourceScan scan;
  for (size_t at = text.find('#'); at != std::string_view::npos; at = text.find('#', at)) {
    size_t end = text.find('\n', at);
    while (end != std::string_view::npos &&
           (text[end - 1] == '\\' || (text[end - 1] == '\r' && text[end - 2] == '\\'))) {
      end = text.find('\n', end + 1);
    }
    const std::string_view directive = text.substr(at, end - at);
    add_names(directive, scan.header_names);
    scan.has_pragma_once |= has_text(directive, "once") || has_text(directive, "import");
    at = end;
  }
  scan.has_pragma_once |= has_text(text, "\"once\"");
  scan.mentions_clock = has_text(text, "TIME__") || has_text(text, "DATE__");
  scan.mentions_timestamp = has_text(text, "TIMESTAMP");
  return scan;
}

std::shared_ptr<const SourceScan> SourceScans::of(const std::string& path, const Digest& contents) {
  if (auto known = scans_.find(contents)) return *known;
  auto scan = std::make_shared<const SourceScan>(scan_source(read_if_text(path)));
  scans_.remember(contents, scan);
  return scan;
}

}  // namespace kiln
