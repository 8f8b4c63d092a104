#include "client/app/run_command.h"

#include <array>

#include "client/app/compiler_links.h"
#include "client/app/find_compiler.h"
#include "client/process/children.h"
#include "common/config/settings.h"
#include "common/os/files.h"
#include "common/os/program_search.h"
#include "common/protocol/release.h"

namespace kiln {
namespace {

// As in gcc, clang++-19 and x86_64-linux-gnu-g++-12.
bool is_compilers_name(std::string_view name) {
  name = name.substr(0, name.find_last_not_of("-.0123456789") + 1);
  return contains(std::array{"cc", "c++", "gcc", "g++", "clang", "clang++"},
                  name.substr(name.rfind('-') + 1)) &&
         !name.starts_with("c89") && !name.starts_with("c99");
}

// PyTorch and FlashInfer write these variables into a Ninja file, whose commands go to a shell.
std::string for_ninja(const std::string& path) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || has_text("/._-+", std::string(1, static_cast<char>(letter)));
  };
  if (kIsWindows) return '"' + path + '"';
  return std::ranges::all_of(path, is_plain)
             ? path
             : '\'' + replace_all(replace_all(path, "'", "'\\''"), "$", "$$") + '\'';
}

class Hooks {
 public:
  void set_launchers() const {
    for (const char* language : {"C", "CXX", "CUDA"})
      set_unless_chosen("CMAKE_" + std::string(language) + "_COMPILER_LAUNCHER", kiln_);
    for (const char* name : {"FLASHINFER_NVCC_LAUNCHER", "FLASHINFER_CXX_LAUNCHER"})
      set_unless_chosen(name, for_ninja(kiln_));
    const std::optional<std::string> on_path = find("nvcc");
    if (on_path) set_unless_chosen("CUDACXX", *on_path);

    // In the order in which PyTorch looks for it.
    const std::string_view home = environment_.value_or("CUDA_HOME", environment_.value_or("CUDA_PATH", ""));
    const std::string nvcc =
        !home.empty() ? join_path(home, "bin/nvcc") : on_path.value_or("/usr/local/cuda/bin/nvcc");
    const std::string chosen(environment_.value_or("PYTORCH_NVCC", ""));
    const bool is_one_word = !contains(chosen, ' ');
    if (is_one_word)
      set_own_variable("PYTORCH_NVCC", for_ninja(kiln_) + ' ' + (chosen.empty() ? for_ninja(nvcc) : chosen));
    if (home.empty() && on_path && stat_file(*on_path + ".profile"))
      set_own_variable("CUDA_HOME", std::string(parent_of(parent_of(*on_path))));
  }

  void set_links(const CompilerLinks& links) const {
    Strings names;
    for (const std::string& directory : environment_.search_path(directory_)) {
      for (const DirectoryEntry& entry : list_directory(directory)) {
        if (is_compilers_name(entry.name) && !contains(names, entry.name) && find(entry.name))
          names.push_back(entry.name);
      }
    }
    std::ranges::sort(names);
    std::string path = links.for_names(names);
    const std::optional<std::string> nvcc = find("nvcc");
    for (const std::string_view entry : split(environment_.value_or("PATH", ""), kListSeparator)) {
      if (nvcc && absolute_path(directory_, entry) == parent_of(*nvcc))
        path += kListSeparator + links.for_nvcc(*nvcc);
      path.append(1, kListSeparator).append(entry);
    }
    for (const char* name : {"CC", "CXX"}) {
      const std::string compiler(environment_.value_or(name, ""));
      if (is_absolute(compiler) && is_compilers_name(base_name(compiler)) && !is_among_links(compiler) &&
          is_runnable(compiler))
        set_own_variable(name, links.for_path(compiler));
    }
    set_own_variable("PATH", path);
  }

 private:
  std::optional<std::string> find(const std::string& name) const {
    const std::optional<CommandLine> compiler = find_compiler({name}, environment_, directory_);
    return compiler ? std::optional(compiler->program) : std::nullopt;
  }

  void set_unless_chosen(const std::string& name, const std::string& value) const {
    if (environment_.value_or(name, "").empty()) set_own_variable(name, value);
  }

  const Strings assignments_ = own_assignments();
  const Environment environment_{assignments_};
  const std::string directory_ = own_directory();
  const std::string kiln_ = own_executable();
};

// A fault of kiln's leaves the command to run without the hook.
void set_hooks() {
  try {
    const Hooks hooks;
    hooks.set_launchers();
    if (!kIsWindows)
      hooks.set_links(CompilerLinks(load_settings(Environment::of_this_process(), own_directory()).dir));
  } catch (const std::exception& error) {
    say(std::string("compilers on PATH are not cached: ") + error.what());
  }
}

}  // namespace

int run_command(Strings arguments) {
  if (!arguments.empty() && arguments[0] == "--") {
    arguments.erase(arguments.begin());
  } else if (!arguments.empty() && arguments[0].starts_with('-')) {
    arguments.clear();
  }
  if (arguments.empty()) {
    say("usage: kiln run -- COMMAND ARGS...");
    return 2;
  }
  const bool is_nested = Environment::of_this_process().find(kBuildVariable).has_value();
  const std::string name = unique_name();
  if (!is_nested) set_own_variable(std::string(kBuildVariable), name + ':' + own_directory());
  set_hooks();
  const std::optional<std::string> program = find_program(arguments[0]);
  if (!program) {
    say("'" + arguments[0] + "' is not on PATH");
    return 127;
  }
  const CommandLine command{*program, std::move(arguments)};
  if (is_nested) replace_process(command);
  children::watch_signals();
  int status = 0;
  try {
    status = children::run(command);
  } catch (const std::system_error&) {
    children::unwatch_signals();
    replace_process(command);  // That runs a script without #!, or says what is wrong.
  }
  try {
    children::run({daemon_executable(), {"kiln", "finish", name}});
  } catch (const std::system_error& error) {
    say(error.what());
  }
  return status;
}

}  // namespace kiln
