// nvcc.exe: sets up the environment, then prints or runs the plan.

#include <windows.h>

#include <algorithm>
#include <stdexcept>

#include "clang_output.h"
#include "command_line.h"
#include "nvcc_plan.h"
#include "programs.h"

namespace standin {
namespace {

std::optional<std::string> find_on_path(const std::string& name) {
  for (const auto& directory : split(variable("PATH").value_or(""), ';')) {
    if (const std::string path = concat(directory, '\\', name); is_file(path)) return absolute(path);
  }
  return std::nullopt;
}

// `output` is the file for its stdout, if any.
int run_command(std::string line, const std::string& output) {
  if (line.starts_with("\"\"")) line = line.substr(1, line.size() - 2);
  line = replaced(line, "%CICC_PATH%", variable("CICC_PATH").value_or(""));
  std::string name = parse_words(line).front();
  if (extension(name) != ".exe") name += ".exe";
  const auto program = has_drive(name) ? absolute(name) : find_on_path(name);
  if (!program) throw std::runtime_error(concat("Cannot find '", name, "' in PATH"));

  STARTUPINFOW startup{.cb = sizeof(STARTUPINFOW),
                       .dwFlags = STARTF_USESTDHANDLES,
                       .hStdInput = GetStdHandle(STD_INPUT_HANDLE),
                       .hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE),
                       .hStdError = GetStdHandle(STD_ERROR_HANDLE)};
  if (!output.empty()) {
    SECURITY_ATTRIBUTES inherited{sizeof(SECURITY_ATTRIBUTES), nullptr, TRUE};
    startup.hStdOutput = CreateFileW(extended(output).c_str(), GENERIC_WRITE, FILE_SHARE_READ, &inherited,
                                     CREATE_ALWAYS, FILE_ATTRIBUTE_NORMAL, nullptr);
    if (startup.hStdOutput == INVALID_HANDLE_VALUE) throw std::runtime_error("Could not open " + output);
  }
  PROCESS_INFORMATION process{};
  if (!CreateProcessW(widen(*program).c_str(), widen(line).data(), nullptr, nullptr, TRUE, 0, nullptr,
                      nullptr, &startup, &process)) {
    throw std::runtime_error("Could not start " + *program);
  }
  WaitForSingleObject(process.hProcess, INFINITE);
  DWORD status = 1;
  GetExitCodeProcess(process.hProcess, &status);
  CloseHandle(process.hThread);
  CloseHandle(process.hProcess);
  if (!output.empty()) CloseHandle(startup.hStdOutput);
  return static_cast<int>(status);
}

class Driver {
 public:
  explicit Driver(const NvccOptions& options) : options_(options) {}

  int run() {
    const std::string compiler_directory = with_slashes(parent(find_host_compiler()));
    const std::string visual_studio = climb_out_of_vc(compiler_directory);
    if (!options_.local_environment) call_vcvars(compiler_directory, visual_studio);
    if (!options_.local_environment || !options_.host_compiler.empty()) prepend("PATH", compiler_directory);
    read_profile();

    const Plan plan = make_plan(options_, variable("INCLUDES").value_or(""), visual_studio);
    int status = 0;
    for (const auto& step : plan.steps) {
      show("#$ " + step.shown);
      if (!options_.dry_run) status = perform(step, plan);
      if (status != 0) break;
    }
    if (status != 0) show(concat("# --error 0x", std::to_string(status), " --"));
    if (!options_.keep && !options_.dry_run) {
      for (const auto& file : plan.temporaries) remove_file(file);
    }
    return status;
  }

 private:
  void show(const std::string& line) const {
    if (options_.dry_run || options_.verbose) print_line(Stream::kOut, line);
  }

  void set(const std::string& name, const std::string& value) const {
    set_variable(name, value);
    show(concat("#$ ", name, '=', value));
  }

  void prepend(const std::string& name, const std::string& value) const {
    set(name, concat(value, ';', variable(name).value_or("")));
  }

  std::string find_host_compiler() const {
    const std::string& given = options_.host_compiler;
    if (is_directory(given) && is_file(given + "\\cl.exe")) return absolute(given + "\\cl.exe");
    if (!given.empty() && is_file(given)) return absolute(given);
    const bool on_path = given.empty() || lower(given) == "cl" || lower(given) == "cl.exe";
    if (const auto found = find_on_path("cl.exe"); found && on_path) return *found;
    throw std::runtime_error("Cannot find compiler 'cl.exe' in PATH");
  }

  // nvcc leaves the dots in.
  static std::string climb_out_of_vc(const std::string& directory) {
    const size_t vc = std::min(directory.rfind("/VC/"), directory.size());
    std::string path = directory;
    for (auto levels = std::count(directory.begin() + vc, directory.end(), '/'); levels > 0; --levels)
      path += "/..";
    return path;
  }

  // The batch file's own output is mixed in, and then comes every variable, changed or not.
  void call_vcvars(const std::string& compiler_directory, const std::string& visual_studio) const {
    const std::string script = visual_studio + "/VC/Auxiliary/Build/vcvars64.bat";
    show(concat("\r\n", absolute("."), ">call ", in_quotes(script), ' '));
    show("[vcvarsall.bat] Environment initialized for: 'x64'");
    show(concat("#$ ", script, "\r\n"));
    const std::string headers = absolute(compiler_directory + "/../../../include");
    const auto others = variable("INCLUDE");
    set_variable("INCLUDE", others ? concat(headers, ';', *others) : headers);
    set_variable("CommandPromptType", "Native");
    set_variable("VSCMD_ARG_TGT_ARCH", "x64");
    Words entries = environment();
    std::sort(entries.begin(), entries.end(),
              [](const auto& a, const auto& b) { return lower(a) < lower(b); });
    for (const auto& entry : entries) show("#$ " + entry);
  }

  void read_profile() const {
    const std::string here = parent(own_path()), top = here + "/..";
    set("_NVVM_BRANCH_", "nvvm");
    set("_SPACE_", " ");
    set("_CUDART_", "cudart");
    set("_HERE_", here);
    set("_THERE_", here);
    set("_TARGET_SIZE_", "");
    set("_TARGET_DIR_", "");
    set("_TARGET_SIZE_", "64");
    set("_WIN_PLATFORM_", "x64");
    set("TOP", top);
    set("CICC_PATH", top + "/nvvm/bin");
    set("NVVMIR_LIBRARY_DIR", top + "/nvvm/libdevice");
    prepend("PATH", concat(top, "/nvvm/bin;", here, ';', top, "/lib"));
    set("INCLUDES", concat("\"-I", top, "/include\"  "));
    set("LIBRARIES", concat("  \"/LIBPATH:", top, "/lib/x64\""));
    set("CUDAFE_FLAGS", "");
    set("PTXAS_FLAGS", "");
  }

  int perform(const Step& step, const Plan& plan) const {
    switch (step.kind) {
      case Step::Kind::kCommand:
        return run_command(step.text, step.file);
      case Step::Kind::kResourceFile:
        return write_file(step.file, "\xEF\xBB\xBF" + step.text) ? 0 : 1;
      case Step::Kind::kFilterDependencies:
        return write_file(step.file, dependency_rule(plan.preprocessed)) ? 0 : 1;
      case Step::Kind::kErase:
        remove_file(step.file);
    }
    return 0;
  }

  std::string dependency_rule(const Words& preprocessed) const {
    std::string rule = options_.dependency_target + " :";
    std::set<std::string> seen;
    for (const auto& file : preprocessed) {
      for (const auto& line : lines(read_file(file).value_or(""))) {
        const auto marker = parse_line_marker(line);
        if (!marker || !seen.insert(marker->path).second) continue;
        rule +=
            concat(seen.size() == 1 ? " " : " \\\r\n    ", replaced(with_slashes(marker->path), " ", "\\ "));
      }
    }
    return rule + "\r\n";
  }

  const NvccOptions& options_;
};

}  // namespace

int nvcc_main() {
  NvccOptions options = read_nvcc_options();
  log_run("nvcc", options.arguments);
  if (options.version) {
    print_line(Stream::kOut,
               "nvcc: stand-in Cuda compiler driver\r\nCuda compilation tools, release 13.0, V13.0.88");
    return 0;
  }
  if (options.source.empty()) throw std::runtime_error("No input files specified");
  if (!options.compile || !options.is_cuda)
    throw std::runtime_error("The stand-in only compiles CUDA, with -c");
  if (options.object.empty()) options.object = stem(options.source) + ".obj";
  if (options.dependency_target.empty()) options.dependency_target = options.object;
  if (options.dependency_file.empty()) {
    options.dependency_file =
        options.object.substr(0, options.object.size() - extension(options.object).size()) + ".d";
  }
  return Driver(options).run();
}

}  // namespace standin
