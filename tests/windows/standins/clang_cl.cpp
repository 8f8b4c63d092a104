// clang-cl for Windows: the Linux one, with paths translated on the way in and out.

#include <algorithm>
#include <utility>

#include "clang_output.h"
#include "command_line.h"
#include "programs.h"

namespace standin {
namespace {

struct Translation {
  Words options;
  Words inputs;
  Words directories;
  std::string debug;
  std::string header_list;
  std::string dependency_file;
  bool preprocess = false;
};

// A header that is searched for keeps its spelling.
std::string header_name(const std::string& name) { return has_drive(name) ? linux_path(name) : name; }

// `previous` is the word before among those that -Xclang or -clang: passed on.
std::string translate_passed(const std::string& previous, const std::string& word, Translation& result) {
  if (previous == "-header-include-file") return linux_path(result.header_list = word);
  if (previous == "-MF" || previous == "-dependency-file") return linux_path(result.dependency_file = word);
  if (previous == "-MT" || previous == "-MQ" || previous == "-fdebug-compilation-dir") return word;
  if (word.starts_with("-MF") && word != "-MF")
    return "-MF" + translate_passed("-MF", word.substr(3), result);
  for (const std::string_view option : {"-I", "-isystem"}) {
    if (previous == option) return linux_path(result.directories.emplace_back(word));
    if (word.starts_with(option) && word != option) {
      return concat(option, linux_path(result.directories.emplace_back(word.substr(option.size()))));
    }
  }
  return header_name(word);
}

Translation translate(const Words& words) {
  Translation result;
  std::string passed;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (word == "--") {
      while (++i < words.size()) result.inputs.push_back(linux_path(words[i]));
      break;
    }
    if (!word.starts_with('/') && !word.starts_with('-')) {
      result.inputs.push_back(linux_path(word));
      continue;
    }
    const std::string name = word.substr(1);
    const auto next = [&] { return i + 1 < words.size() ? words[++i] : ""; };
    std::string option;
    const auto is_any = [&](std::initializer_list<const char*> prefixes) {
      return std::any_of(prefixes.begin(), prefixes.end(),
                         [&](const char* prefix) { return name.starts_with(option = prefix); });
    };
    const auto value = [&] { return name == option ? next() : name.substr(option.size()); };
    if (name == "Xclang") {
      const std::string previous = std::exchange(passed, next());
      append(result.options, {word, translate_passed(previous, passed, result)});
    } else if (name.starts_with("clang:")) {
      const std::string previous = std::exchange(passed, name.substr(6));
      result.options.push_back("-clang:" + translate_passed(previous, passed, result));
    } else if (name == "D" || name == "U" || name == "mllvm" || name == "target") {
      append(result.options, {word, next()});
    } else if (is_any({"I", "imsvc", "external:I"})) {
      result.options.push_back(concat('-', option, linux_path(result.directories.emplace_back(value()))));
    } else if (is_any({"FI"})) {
      result.options.push_back("-FI" + header_name(value()));
    } else if (is_any({"Yc", "Yu"})) {
      result.options.push_back(concat('-', option, header_name(name.substr(2))));
    } else if (is_any({"Tc", "Tp", "Fo:", "Fe:", "Fi:", "Fp:"})) {
      result.options.push_back(concat('-', option.substr(0, 2), linux_path(value())));
    } else if (is_any({"Fo", "Fe", "Fi", "Fp", "Fa"})) {
      result.options.push_back(concat('-', option, linux_path(name.substr(2))));
    } else if (name == "o") {
      append(result.options, {word, linux_path(next())});
    } else {
      if (name == "Z7" || name == "Zi" || name == "ZI") result.debug = name;
      result.preprocess |= name == "E";
      result.options.push_back(word);
    }
  }
  return result;
}

std::string escaped(const std::string& path) {
  std::string text;
  for (const unsigned char c : replaced(path, "\\", "\\\\")) {
    if (c < 0x80) {
      text += static_cast<char>(c);
    } else {
      text += concat('\\', std::to_string(c >> 6), std::to_string((c >> 3) & 7), std::to_string(c & 7));
    }
  }
  return text;
}

void print_messages(Stream stream, const std::string& text) {
  for (auto line : lines(text)) {
    if (const auto note = parse_include_note(line)) {
      line = concat(kIncludeNote, note->before, windows_path(note->path));
    } else if (const auto message = parse_diagnostic(line)) {
      line = concat(message->before, windows_path(message->path), message->after);
    }
    print_line(stream, line);
  }
}

// Line ends stay as they are: -frewrite-includes keeps those of the source.
std::string with_windows_markers(const std::string& text) {
  std::string result;
  for (size_t start = 0, end = 0; start < text.size(); start = end) {
    end = std::min(text.find('\n', start), text.size() - 1) + 1;
    const std::string line = text.substr(start, end - start);
    const auto marker = parse_line_marker(line);
    result += marker ? concat(line.substr(0, line.find('"') + 1), escaped(windows_path(marker->path)), '"',
                              marker->after)
                     : line;
  }
  return result;
}

// clang writes this list as the insides of string literals, so on Windows its backslashes are doubled.
void translate_header_list(const std::string& file) {
  const auto text = read_file(file);
  if (!text) return;
  std::string list;
  for (const auto& line : lines(*text)) {
    list += concat(replaced(windows_path(replaced(line, "\\\\", "\\")), "\\", "\\\\"), "\r\n");
  }
  write_file(file, list);
}

void translate_dependency_file(const std::string& file) {
  const auto text = read_file(file);
  if (!text) return;
  std::string rule;
  for (size_t start = 0, end = 0; start < text->size(); start = end + 1) {
    end = text->find_first_of(" \n", start);
    while (end != std::string::npos && end > start && text->compare(end - 1, 2, "\\ ") == 0) {
      end = text->find_first_of(" \n", end + 1);
    }
    end = std::min(end, text->size());
    const std::string word = text->substr(start, end - start);
    const bool is_target = start == 0 && !word.starts_with('/');
    rule += concat(is_target ? word : windows_path(word), text->substr(end, 1));
  }
  write_file(file, rule);
}

}  // namespace

int clang_cl_main() {
  const ClArguments arguments = cl_arguments();
  Translation translation = translate(arguments.compiler);
  log_run("clang-cl", arguments.all(), translation.debug);
  Words command = translation.options;
  // After `--` even /link would be an input.
  if (arguments.linker.empty() && !translation.inputs.empty()) command.emplace_back("--");
  append(command, translation.inputs);
  if (!arguments.linker.empty()) command.emplace_back("-link");
  append(command, arguments.linker);

  const Outcome outcome = run_clang_cl(command, translation.directories);
  if (translation.preprocess) {
    print(Stream::kOut, with_windows_markers(outcome.out));
  } else {
    print_messages(Stream::kOut, outcome.out);
  }
  print_messages(Stream::kError, outcome.error);
  if (!translation.header_list.empty()) translate_header_list(translation.header_list);
  if (!translation.dependency_file.empty()) translate_dependency_file(translation.dependency_file);
  linger();
  return outcome.status;
}

}  // namespace standin
