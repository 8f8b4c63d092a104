#include "client/steps/line_markers.h"

#include <cctype>
#include <stdexcept>
#include <unordered_set>

#include "common/encoding.h"
#include "common/files.h"

namespace kiln {
namespace {

constexpr size_t kMaxPreprocessedSize = size_t{2} << 30;

// Calls `visit` with each marker's name, which points into `text`, and its flags.
template <typename Visit>
void for_each_marker(std::string_view text, const Visit& visit) {
  for (size_t start = text.find('#'); start != std::string_view::npos; start = text.find('#', start + 1)) {
    // cl may indent them.
    const size_t before =
        start == 0 ? std::string_view::npos : text.find_last_not_of(kIsWindows ? " \t" : "", start - 1);
    if (before != std::string_view::npos && text[before] != '\n') continue;
    const std::string_view line = text.substr(start, text.find('\n', start) - start);
    const size_t open =
        line.find_first_not_of("0123456789 ", kIsWindows && line.starts_with("#line") ? 5 : 1);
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

Strings headers_for_depfile(const std::string& path, const pb::Depfile& depfile) {
  Strings headers;
  for_each_marker(read_file(path, kMaxPreprocessedSize), [&](std::string_view name, std::string_view flags) {
    if (has_other_escapes(name)) throw std::runtime_error("the file name " + std::string(name));
    if (flags.starts_with(" 1") && (depfile.system_headers() || !has_text(flags, " 3")))
      headers.emplace_back(name);
  });
  return headers;
}

// cl's markers do not tell an #include from a #line.
Strings headers_for_windows_depfile(const std::string& path, const pb::Depfile& depfile,
                                    const std::string& directory) {
  Strings headers = files_in_markers(path, directory);
  const std::string source = absolute_path(directory, depfile.source());
  std::erase_if(headers,
                [&](const std::string& header) { return is_same_path(header, source) || !stamp_of(header); });
  return headers;
}

}  // namespace

std::string unescaped_name(std::string_view name) {
  std::string text;
  for (size_t at = 0; at < name.size(); ++at) {
    const std::string digits(name.substr(at + 1, 3));
    if (name[at] == '\\' && digits.size() == 3 && digits.find_first_not_of("01234567") == std::string::npos) {
      text += static_cast<char>(std::stoi(digits, nullptr, 8));
      at += digits.size();
    } else {
      text += name[at];
      if (name.substr(at).starts_with("\\\\")) ++at;
    }
  }
  return text;
}

std::string file_named(const std::string& name, const std::string& directory) {
  const std::string path = absolute_path(directory, name);
  const bool is_ascii = std::ranges::all_of(name, [](unsigned char letter) { return letter < 0x80; });
  return is_ascii || stamp_of(path) ? path : absolute_path(directory, from_ansi(name));
}

Strings files_in_markers(const std::string& path, const std::string& directory) {
  Strings files;
  std::unordered_set<std::string_view> seen;
  const std::string text = read_file(path, kMaxPreprocessedSize);
  for_each_marker(text, [&](std::string_view name, std::string_view /*flags*/) {
    if (!seen.insert(name).second) return;
    if (has_text(files.emplace_back(file_named(unescaped_name(name), directory)), "?"))
      throw std::runtime_error("the file name " + files.back());
  });
  return files;
}

void write_depfile(const pb::Depfile& depfile, const std::string& directory) {
  std::string rule = depfile.target() + " : " + replace_all(depfile.source(), " ", "\\ ");
  std::string phony_rules;
  std::unordered_set<std::string> seen = {depfile.source()};
  for (const std::string& path : depfile.preprocessed()) {
    for (const std::string& name : kIsWindows ? headers_for_windows_depfile(path, depfile, directory)
                                              : headers_for_depfile(path, depfile)) {
      if (!seen.insert(name).second) continue;
      const std::string escaped = replace_all(name, " ", "\\ ");
      rule += " \\\n    " + escaped;
      if (depfile.phony_targets()) phony_rules += '\n' + escaped + ":\n";
    }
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
    copied = name.data() + name.size();
  });
  result.append(copied, text.data() + text.size());
  if (!write_all(open_for_rewriting(copy).get(), result)) throw_errno("cannot write " + copy);
}

}  // namespace kiln
