#include "daemon/inputs/checkout_ties.h"

#include <fmt/core.h>

#include <functional>

#include "daemon/inputs/source_scan.h"

namespace kiln {
namespace {

// As clang writes it in a line marker.
std::string with_octal_escapes(std::string_view path) {
  std::string escaped;
  for (const unsigned char byte : path) {
    escaped += byte < 0x80 ? std::string(1, static_cast<char>(byte)) : fmt::format("\\{:o}", byte);
  }
  return escaped;
}

bool has_any(std::string_view text, const Strings& parts) {
  return std::ranges::any_of(parts, [&](const std::string& part) {
    return std::search(text.begin(), text.end(),
                       std::boyer_moore_horspool_searcher(part.begin(), part.end())) != text.end();
  });
}

}  // namespace

Strings relative_ways_into(const Roots& roots, const std::set<std::string>& directories) {
  Strings ways;
  for (const std::string& root : roots.directories()) {
    for (const std::string& directory : directories) {
      if (root == directory || !is_within(root, directory)) continue;
      for (const char* opening : {"\"", "<", "./"})
        ways.push_back(opening + root.substr(directory.size() + 1) + '/');
    }
  }
  return ways;
}

bool file_holds_root(const std::string& path, const Roots& roots) {
  Strings spellings = roots.directories();
  for (const std::string& root : roots.directories()) {
    if (with_octal_escapes(root) != root) spellings.push_back(with_octal_escapes(root));
  }
  bool found = false;
  std::string window;
  read_chunks(open_for_reading(path), [&](std::string_view chunk) {
    window.erase(0, window.size() - std::min<size_t>(window.size(), kMaxPathLength)).append(chunk);
    found = found || has_any(window, spellings);
  });
  return found;
}

bool RootMentions::in_text_file(const std::string& path, const Stamp& stamp, const Roots& roots,
                                const Strings& ways_in) {
  Hasher question;
  question.add(digest_of(stamp).view());
  for (const std::string& root : roots.directories()) question.add_field(root);
  for (const std::string& way : ways_in) question.add_field(way);
  if (const std::optional<bool> answer = answers_.find(question.finish())) return *answer;
  const std::string text = read_if_text(path);
  const bool answer =
      has_any(text, ways_in) || (has_any(text, roots.directories()) && roots.hide(text) != text);
  answers_.remember(question.finish(), answer);
  return answer;
}

}  // namespace kiln
