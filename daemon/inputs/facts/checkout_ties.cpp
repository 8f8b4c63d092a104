#include "daemon/inputs/facts/checkout_ties.h"

#include <fmt/format.h>

#include <functional>

#include "common/formats/elf_layout.h"
#include "daemon/inputs/files/file_digests.h"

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

// As in SARIF.
std::string with_percent_escapes(std::string_view path) {
  std::string escaped;
  for (const unsigned char byte : path) {
    const bool is_plain =
        std::isalnum(byte) != 0 || has_text("/-._~!$&'()*+,;=:@", std::string(1, static_cast<char>(byte)));
    escaped += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return escaped;
}

Strings spellings_of(const PathMap& path_map) {
  std::set<std::string> spellings;
  for (const std::string& root : path_map.directories())
    spellings.insert({root, with_octal_escapes(root), with_percent_escapes(root)});
  return {spellings.begin(), spellings.end()};
}

bool has_any(std::string_view text, const Strings& parts) {
  return std::ranges::any_of(parts, [&](const std::string& part) {
    return std::search(text.begin(), text.end(),
                       std::boyer_moore_horspool_searcher(part.begin(), part.end())) != text.end();
  });
}

// Keeps enough of each chunk to find a path that goes on in the next.
Sink searching(std::function<bool(std::string_view)> test, bool& found) {
  return [test = std::move(test), &found, window = std::string()](std::string_view chunk) mutable {
    window.erase(0, window.size() - std::min<size_t>(window.size(), kMaxPathLength)).append(chunk);
    found = found || test(window);
  };
}

}  // namespace

Strings relative_ways_into(const PathMap& path_map, const std::set<std::string>& directories) {
  Strings ways;
  for (const std::string& root : path_map.directories()) {
    for (const std::string& directory : directories) {
      if (root == directory || !is_within(root, directory)) continue;
      for (const char* opening : {"\"", "<", "./"})
        ways.push_back(opening + root.substr(directory.size() + 1) + '/');
    }
  }
  return ways;
}

bool holds_root(std::string_view text, const PathMap& path_map) {
  return has_any(text, spellings_of(path_map));
}

bool output_may_hold_root(const std::string& path, const PathMap& path_map) {
  // Bitcode and gzip, by how they start.
  const std::string start = read_range(open_for_reading(path), 0, 4);
  if (start == "BC\xC0\xDE" || start.starts_with("\x1F\x8B")) return true;
  const ElfLayout layout = read_elf_layout(open_for_reading(path)).value_or(ElfLayout());
  if (std::ranges::any_of(layout.sections, &ElfLayout::Section::is_compressed)) return true;
  // The options behind these sections and symbols can come from a wrapper or a configuration file.
  Strings marks = spellings_of(path_map);
  if (start == kElfMagic)
    marks.insert(marks.end(), {".gnu.lto_", ".llvmbc", "__llvm_prf_", "__llvm_cov", ".__uniq."});
  bool found = false;
  read_chunks(open_for_reading(path),
              searching([&](std::string_view bytes) { return has_any(bytes, marks); }, found));
  return found;
}

bool RootMentions::in_file(const HashedFile& file, const PathMap& path_map, const Strings& ways_in) {
  Hasher question;
  question.add(file.contents.view());
  for (const std::string& root : path_map.directories()) question.add_field(root);
  for (const std::string& way : ways_in) question.add_field(way);
  if (const std::optional<bool> answer = answers_.find(question.finish())) return *answer;
  bool answer = false;
  const auto mentions = [&](std::string_view text) {
    return has_any(text, ways_in) || has_any(text, path_map.directories());
  };
  read_verified(file.path, file.contents, searching(mentions, answer));
  answers_.remember(question.finish(), answer);
  return answer;
}

}  // namespace kiln
