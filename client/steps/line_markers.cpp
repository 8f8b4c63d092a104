#include "client/steps/line_markers.h"

#include <cctype>
#include <stdexcept>
#include <unordered_set>

#include "common/files.h"

namespace kiln {
namespace {

constexpr size_t kMaxPreprocessedSize = size_t{2} << 30;

// Calls `visit` with each marker's name, which points into `text`, and its flags.
template <typename Visit>
void for_each_marker(std::string_view text, const Visit& visit) {
  for (size_t start = text.find('#'); start != std::string_view::npos; start = text.find('#', start + 1)) {
    if (start != 0 && text[start - 1] != '\n') continue;
    const std::string_view line = text.substr(start, text.find('\n', start) - start);
    const size_t open = line.find_first_not_of("0123456789 ", 1);
    const size_t close = line.rfind('"');
    if (open == std::string_view::npos || open < 4 || line[open] != '"' || close == open) continue;
    const std::string_view name = line.substr(open + 1, close - open - 1);
    if (!name.starts_with('<')) visit(name, line.substr(close + 1));
  }
}

// clang writes bytes beyond ASCII in octal, and nvcc copies that as it is.
bool has_other_escapes(std::string_view name) {
  const std::vector<std::string_view> pieces = split(name, '\\');
  return std::any_of(pieces.begin() + 1, pieces.end(), [](std::string_view piece) {
    return piece.empty() || std::isdigit(static_cast<unsigned char>(piece[0])) == 0;
  });
}

}  // namespace

void write_depfile(const pb::Depfile& depfile) {
  std::string rule = depfile.target() + " : " + replace_all(depfile.source(), " ", "\\ ");
  std::string phony_rules;
  std::unordered_set<std::string> seen = {depfile.source()};
  for (const std::string& path : depfile.preprocessed()) {
    for_each_marker(read_file(path, kMaxPreprocessedSize), [&](std::string_view name,
                                                               std::string_view flags) {
      if (has_other_escapes(name)) throw std::runtime_error("the file name " + std::string(name));
      const bool is_wanted = flags.starts_with(" 1") && (depfile.system_headers() || !has_text(flags, " 3"));
      if (!is_wanted || !seen.emplace(name).second) return;
      const std::string escaped = replace_all(name, " ", "\\ ");
      rule += " \\\n    " + escaped;
      if (depfile.phony_targets()) phony_rules += '\n' + escaped + ":\n";
    });
  }
  if (!write_all(open_for_rewriting(depfile.path()).get(), rule + '\n' + phony_rules)) {
    throw_errno("cannot write " + depfile.path());
  }
}

void copy_with_roots_hidden(const std::string& path, const std::string& copy, const Roots& roots,
                            const std::string& directory) {
  const std::string text = read_file(path, kMaxPreprocessedSize);
  std::string result;
  result.reserve(text.size());
  const char* copied = text.data();
  for_each_marker(text, [&](std::string_view name, std::string_view /*flags*/) {
    result.append(copied, name.data()).append(roots.hide(join_path(directory, name)));
    copied = name.end();
  });
  result.append(copied, text.data() + text.size());
  if (!write_all(open_for_rewriting(copy).get(), result)) throw_errno("cannot write " + copy);
}

}  // namespace kiln
