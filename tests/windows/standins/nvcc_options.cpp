#include "nvcc_options.h"

#include <stdexcept>
#include <utility>

#include "command_line.h"

namespace standin {
namespace {

// Commas inside quotes or brackets do not count. Unlike on Linux, a backslash does not escape one: CMake
// writes -Xcompiler=-Fdout\,-FS and means two options.
Words split_list(const std::string& list) {
  Words items(1);
  bool quoted = false, bracketed = false;
  for (const char c : list) {
    if (c == '"') quoted = !quoted;
    if (c == '[' || c == ']') bracketed = c == '[';
    if (c == ',' && !quoted && !bracketed) {
      items.emplace_back();
    } else {
      items.back() += c;
    }
  }
  return items;
}

int number_of(const std::string& architecture) {
  if (!architecture.starts_with("sm_") && !architecture.starts_with("compute_")) {
    throw std::runtime_error(concat("Unsupported gpu architecture '", architecture, '\''));
  }
  return std::stoi(architecture.substr(architecture.find('_') + 1));
}

class Parser {
 public:
  explicit Parser(Words words) : words_(std::move(words)) {}

  NvccOptions parse() {
    for (; index_ < words_.size(); ++index_) {
      const std::string word = words_[index_];
      if (take_options_file() || take_switch(word) || take_host_option() || take_other_option()) continue;
      if (word.starts_with('-')) {
        if (!forward_unknown_) throw std::runtime_error(concat("Unknown option '", word, '\''));
        options_.host_options += concat(word, ' ');
      } else if (!std::exchange(options_.source, word).empty()) {
        throw std::runtime_error("A single input file is required for a non-link phase");
      }
    }
    if (options_.architectures.empty()) add_architecture("sm_75", {"sm_75", "compute_75"});
    options_.is_cuda |= extension(options_.source) == ".cu";
    options_.arguments = words_;
    return options_;
  }

 private:
  // The value follows an equals sign, a one-letter name, or a blank.
  bool take(std::string_view short_name, std::string_view long_name, std::string& value) {
    const std::string& word = words_[index_];
    for (const std::string_view name : {short_name, long_name}) {
      if (!word.starts_with(name)) continue;
      if (word == name) {
        if (++index_ == words_.size())
          throw std::runtime_error(concat("argument expected after '", name, '\''));
        value = words_[index_];
        return true;
      }
      if (word[name.size()] == '=' || (name.size() == 2 && isupper(name[1]) != 0)) {
        value = word.substr(name.size() + (word[name.size()] == '=' ? 1 : 0));
        return true;
      }
    }
    return false;
  }

  bool take_options_file() {
    const size_t start = index_;
    std::string path;
    if (!take("-optf", "--options-file", path)) return false;
    const auto text = read_file(path);
    if (!text) throw std::runtime_error(concat("Could not open options file '", path, '\''));
    Words inner;
    for (const auto& line : lines(decode(*text))) append(inner, parse_words(line));
    words_.erase(words_.begin() + start, words_.begin() + index_ + 1);
    words_.insert(words_.begin() + start, inner.begin(), inner.end());
    index_ = start - 1;
    return true;
  }

  bool take_switch(const std::string& word) {
    bool ignored = false;
    const struct {
      const char* short_name;
      const char* long_name;
      bool& flag;
    } switches[] = {
        {"-c", "--compile", options_.compile},
        {"-dryrun", "--dryrun", options_.dry_run},
        {"-v", "--verbose", options_.verbose},
        {"-V", "--version", options_.version},
        {"-keep", "--keep", options_.keep},
        {"-use-local-env", "--use-local-env", options_.local_environment},
        {"-g", "--debug", options_.host_debug},
        {"-G", "--device-debug", options_.device_debug},
        {"-lineinfo", "--generate-line-info", options_.line_info},
        {"-MD", "--generate-dependencies-with-compile", options_.dependencies},
        {"-MMD", "--generate-nonsystem-dependencies-with-compile", options_.dependencies},
        {"-forward-unknown-to-host-compiler", "--forward-unknown-to-host-compiler", forward_unknown_},
        {"-m64", "--m64", ignored},
        {"-use_fast_math", "--use_fast_math", ignored},
    };
    for (const auto& [short_name, long_name, flag] : switches) {
      if (word != short_name && word != long_name) continue;
      flag = true;
      return true;
    }
    return false;
  }

  bool take_host_option() {
    std::string value;
    const auto add = [&](std::string& options, const char* option) {
      for (const auto& item : split_list(value)) options += concat(option, in_quotes(item), ' ');
    };
    if (take("-Xcompiler", "--compiler-options", value)) {
      // nvcc pastes these into a command line, so blanks in them separate words.
      for (const auto& item : split_list(value)) options_.host_options += concat(item, ' ');
    } else if (take("-O", "--optimize", value)) {
      options_.host_options += value == "0" ? "-Od " : "-O2 ";
    } else if (take("-I", "--include-path", value) || take("-isystem", "--system-include", value)) {
      value = replaced(value, "\\", "/");
      add(options_.include_options, "-I");
    } else if (take("-D", "--define-macro", value)) {
      add(options_.macro_options, "-D ");
    } else if (take("-U", "--undefine-macro", value)) {
      add(options_.macro_options, "-U ");
    } else if (take("-include", "--pre-include", value)) {
      add(options_.macro_options, "-FI ");
    } else if (take("-std", "--std", options_.standard)) {
      options_.host_options += concat("-std:", options_.standard, ' ');
    } else {
      return take("-ccbin", "--compiler-bindir", options_.host_compiler);
    }
    return true;
  }

  bool take_other_option() {
    std::string value;
    if (take("-gencode", "--generate-code", value)) {
      std::erase_if(value, [](char c) { return c == '"' || c == '[' || c == ']'; });
      const Words parts = split(replaced(replaced(value, "arch=", ""), "code=", ""), ',');
      add_architecture(parts.at(0), Words(parts.begin() + 1, parts.end()));
    } else if (take("-arch", "--gpu-architecture", value)) {
      add_architecture(value, {value, replaced(value, "sm_", "compute_")});
    } else if (take("-x", "--x", value)) {
      options_.is_cuda = value == "cu";
    } else if (take("-Xptxas", "--ptxas-options", value)) {
      for (const auto& item : split_list(value)) options_.ptxas_options += concat(item, ' ');
    } else if (take("-maxrregcount", "--maxrregcount", value)) {
      if (value != "0") options_.ptxas_options += concat("-maxrregcount=", value, ' ');
    } else {
      return take("-o", "--output-file", options_.object) ||
             take("-keep-dir", "--keep-dir", options_.keep_directory) ||
             take("-MF", "--dependency-output", options_.dependency_file) ||
             take("-MT", "--dependency-target-name", options_.dependency_target) ||
             take("-m", "--machine", value) || take("-cudart", "--cudart", value) ||
             take("-t", "--threads", value);
    }
    return true;
  }

  void add_architecture(const std::string& name, const Words& codes) {
    Architecture& architecture = options_.architectures[number_of(name)];
    for (const auto& code : codes) {
      if (code.starts_with("compute_")) {
        architecture.embed_ptx = true;
      } else {
        architecture.machine_code.insert(number_of(code));
      }
    }
  }

  Words words_;
  size_t index_ = 0;
  bool forward_unknown_ = false;
  NvccOptions options_;
};

}  // namespace

NvccOptions read_nvcc_options() {
  Words words = parse_words(variable("NVCC_PREPEND_FLAGS").value_or(""));
  append(words, own_arguments());
  append(words, parse_words(variable("NVCC_APPEND_FLAGS").value_or("")));
  return Parser(words).parse();
}

std::string in_quotes(const std::string& word) {
  std::string text = "\"";
  size_t backslashes = 0;
  for (const char c : word) {
    if (c == '"') text.append(backslashes + 1, '\\');
    backslashes = c == '\\' ? backslashes + 1 : 0;
    text += c;
  }
  return text.append(backslashes, '\\') + '"';
}

}  // namespace standin
