#include "clang_output.h"

#include <map>

namespace standin {
namespace {

constexpr const char* kDigits = "0123456789";

// Linux names that do not exist, and the files that Windows would open for them.
using Aliases = std::map<std::string, std::string>;

// Returns whether a header that clang missed exists for Windows: in another letter case, or after a drive.
bool add_alias(const std::string& errors, Words directories, Aliases& aliases) {
  constexpr std::string_view kBefore = "fatal error: '", kAfter = "' file not found";
  for (const auto& line : lines(errors)) {
    const size_t start = line.find(kBefore), end = line.find(kAfter);
    if (start == std::string::npos || end == std::string::npos) continue;
    const std::string name = line.substr(start + kBefore.size(), end - start - kBefore.size());
    const auto place = parse_diagnostic(line);
    directories.insert(directories.begin(), place ? parent(windows_path(place->path)) : ".");
    for (const auto& directory : directories) {
      const std::string file = has_drive(name) ? name : concat(directory, '\\', name);
      if (!is_file(file)) continue;
      const std::string alias = concat(linux_path(absolute(directory)), '/', replaced(name, "\\", "/"));
      return aliases.emplace(alias, linux_path(absolute(file))).second;
    }
  }
  return false;
}

std::string overlay(const Aliases& aliases) {
  std::string roots;
  for (const auto& [alias, file] : aliases) {
    roots += concat(roots.empty() ? "" : ", ", R"({"type": "file", "name": )", json_string(alias),
                    R"(, "external-contents": )", json_string(file), '}');
  }
  return concat(R"({"version": 0, "roots": [)", roots, "]}");
}

}  // namespace

Outcome run_clang_cl(const Words& arguments, Words directories) {
  Words names = {"INCLUDE", "EXTERNAL_INCLUDE"}, variables;
  for (const auto& argument : arguments) {
    if (argument.find("external:env:") == 1) names.push_back(argument.substr(argument.rfind(':') + 1));
  }
  for (const auto& name : names) {
    if (const auto list = variable(name)) {
      variables.push_back(concat(name, '=', linux_paths(*list)));
      append(directories, split(*list, ';'));
    }
  }
  // The map gives __FILE__ and the debug information Windows paths.
  Words command = {LINUX_CLANG_CL, "-clang:-ffile-prefix-map=/=Z:\\"};
  append(command, arguments);
  Outcome outcome = run_on_linux(command, variables);
  for (Aliases aliases; outcome.status != 0 && add_alias(outcome.error, directories, aliases);) {
    Scratch scratch;
    const std::string file = scratch.file("overlay.json");
    write_file(file, overlay(aliases));
    Words again = command;
    again.insert(again.begin() + 1, {"-vfsoverlay", linux_path(file), "-Wno-nonportable-include-path"});
    outcome = run_on_linux(again, variables);
  }
  return outcome;
}

std::optional<PathLine> parse_include_note(const std::string& line) {
  const size_t path = line.find_first_not_of(' ', kIncludeNote.size());
  if (!line.starts_with(kIncludeNote) || path == std::string::npos) return std::nullopt;
  return PathLine{line.substr(kIncludeNote.size(), path - kIncludeNote.size()), line.substr(path), ""};
}

std::optional<PathLine> parse_line_marker(const std::string& line) {
  if (!line.starts_with("# ") && !line.starts_with("#line ")) return std::nullopt;
  const size_t number = line.find(' ') + 1, blank = line.find_first_not_of(kDigits, number);
  if (blank == number || blank == std::string::npos || line.compare(blank, 2, " \"") != 0)
    return std::nullopt;
  PathLine marker{.before = line.substr(number, blank - number)};
  for (size_t i = blank + 2; i < line.size(); ++i) {
    if (line[i] == '"') {
      marker.after = line.substr(i + 1);
      return marker;
    }
    const bool is_escape = line[i] == '\\';
    if (is_escape) ++i;
    if (is_escape && line[i] >= '0' && line[i] <= '3') {
      marker.path += static_cast<char>(std::stoi(line.substr(i, 3), nullptr, 8));
      i += 2;
    } else {
      marker.path += line[i];
    }
  }
  return std::nullopt;
}

std::optional<PathLine> parse_diagnostic(const std::string& line) {
  constexpr std::string_view kFrom = "In file included from ";
  if (line.starts_with(kFrom)) {
    const size_t end = line.rfind(':', line.size() - 2);
    if (end == std::string::npos) return std::nullopt;
    return PathLine{std::string(kFrom), line.substr(kFrom.size(), end - kFrom.size()), line.substr(end)};
  }
  const size_t close = line.find("): "), open = line.rfind('(', close);
  if (close == std::string::npos || open == std::string::npos || line.starts_with(' ') ||
      line.find_first_not_of("0123456789,", open + 1) != close) {
    return std::nullopt;
  }
  return PathLine{"", line.substr(0, open), line.substr(open)};
}

}  // namespace standin
