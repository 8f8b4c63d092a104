#include "client/observe/path_use.h"

#include <array>
#include <functional>

namespace kiln {
namespace {

// Line markers and definitions are no code.
bool is_in_code(std::string_view text, std::string_view part) {
  const std::boyer_moore_horspool_searcher searcher(part.begin(), part.end());
  for (auto at = std::search(text.begin(), text.end(), searcher); at != text.end();
       at = std::search(at + 1, text.end(), searcher)) {
    const std::string_view line = text.substr(text.rfind('\n', at - text.begin()) + 1);
    if (!line.starts_with("# ") && !line.starts_with("#define ")) return true;
  }
  return false;
}

bool may_ask_for_file(std::string_view text) {
  // Some options and pragmas leave the macros unexpanded.
  constexpr std::array kWays = {"__builtin_FILE", "__builtin_source_location", "__FILE__", "__BASE_FILE__"};
  // clang names a lambda or an unnamed type by its place.
  constexpr std::array kWaysOfClang = {"__PRETTY_FUNCTION__", "__FUNCSIG__", "__builtin_FUNCSIG",
                                       "__builtin_dump_struct"};
  const auto is_used = [&](std::string_view way) { return is_in_code(text, way); };
  const bool is_clang = has_text(text.substr(0, 3 * kMaxPathLength), "\"<built-in>\" 1");
  return std::ranges::any_of(kWays, is_used) || (is_clang && std::ranges::any_of(kWaysOfClang, is_used));
}

}  // namespace

RootSet roots_used_by(std::string_view preprocessed, const PathMap& path_map) {
  const bool asks = !path_map.empty() && may_ask_for_file(preprocessed);
  const bool has_markers = preprocessed.starts_with("# ");
  RootSet used = 0;
  for (size_t index = 0; index < path_map.directories().size(); ++index) {
    for (const std::string& root : path_map.spellings(index)) {
      if (asks ? !has_markers || has_text(preprocessed, root) : is_in_code(preprocessed, root))
        used |= root_bit(index);
    }
  }
  return used;
}

}  // namespace kiln
