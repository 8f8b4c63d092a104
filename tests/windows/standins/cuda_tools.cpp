// The CUDA toolkit's own tools: the Linux ones in GNU mode, since they refuse Microsoft mode.
// The front end therefore sees LP64 types and Itanium names, and the objects are not meant to be run.

#include <map>
#include <stdexcept>

#include "bridge.h"
#include "command_line.h"
#include "programs.h"

namespace standin {
namespace {

// The path is the whole word, or follows an equals sign as in --image3=kind=elf,file=PATH.
std::string with_linux_path(const std::string& word) {
  if (!word.starts_with('-')) return word.find_first_of("\\/") == std::string::npos ? word : linux_path(word);
  for (const std::string_view key : {",file=", "--create=", "--embedded-fatbin="}) {
    if (const size_t at = word.find(key); at != std::string::npos) {
      return word.substr(0, at + key.size()) + linux_path(word.substr(at + key.size()));
    }
  }
  return word;
}

}  // namespace

int cuda_tool_main(const std::string& name) {
  const Words words = own_arguments();
  log_run(name, words);
  if (name == "oddtool") return 0;
  const std::map<std::string, std::string> tools = {{"cicc", LINUX_CICC},
                                                    {"cudafe++", LINUX_CUDAFE},
                                                    {"fatbinary", LINUX_FATBINARY},
                                                    {"ptxas", LINUX_PTXAS}};
  if (!tools.contains(name)) throw std::runtime_error("there is no stand-in of this name");

  Words command = {tools.at(name)};
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (word.starts_with("--microsoft_version=")) {
      command.emplace_back("--gnu_version=120200");
    } else if (word == "--compiler_bindir" || word == "--sdk_dir") {
      ++i;
    } else if (word == "--orig_src_file_name" || word == "--orig_src_path_name") {
      append(command, {word, words.at(++i)});  // These only label the output.
    } else if (!word.starts_with("--msvc_target_version=")) {
      command.push_back(with_linux_path(word));
    }
  }
  const Outcome outcome = run_on_linux(command);
  for (const auto& line : lines(outcome.out)) print_line(Stream::kOut, line);
  for (const auto& line : lines(outcome.error)) print_line(Stream::kError, line);
  return outcome.status;
}

}  // namespace standin
