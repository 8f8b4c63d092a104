#include <filesystem>

#include "common/os/files.h"
#include "common/os/process.h"
#include "common/os/program_search.h"
#include "daemon/compilers/tools/toolchain_files.h"
#include "daemon/compilers/tools/toolchain_search.h"

namespace kiln {
namespace {

std::string output_of(const Strings& arguments) { return run_for_output({arguments[0], arguments}); }

// What follows `start` on the last line that begins with it.
std::string value_after(std::string_view text, std::string_view start) {
  std::string value;
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with(start)) value = line.substr(start.size());
  }
  return value;
}

Strings nvcc_files(const std::string& nvcc) {
  // nvcc prints these variables even if it then finds no host compiler.
  const std::string plan = output_of({nvcc, "--dryrun", "-c", "-x", "cu", "/dev/null"});
  const std::string cicc_directory = value_after(plan, "#$ CICC_PATH=");
  const std::string path = value_after(plan, "#$ PATH=");
  Strings directories = {cicc_directory};
  for (const std::string_view directory : split(path, ':')) directories.emplace_back(directory);
  std::erase(directories, "");
  Strings files;
  for (const char* name : {"cudafe++", "cicc", "ptxas", "fatbinary"}) {
    if (const std::optional<std::string> file = search_directories(directories, name).found)
      files.push_back(*file);
  }
  const std::optional<std::string> cicc = search_directories(directories, "cicc").found;
  if (!cicc) return files;
  const std::string nvvm = std::string(parent_of(*cicc)) + "/..";
  for (const std::string& directory :
       {value_after(plan, "#$ NVVMIR_LIBRARY_DIR="), nvvm + "/libdevice", nvvm + "/lib64"}) {
    for (const DirectoryEntry& entry : list_directory(directory))
      files.push_back(join_path(directory, entry.name));
  }
  return files;
}

Strings clang_files(const std::string& clang) {
  // Asking finds the real program behind a wrapper too. The job reads: "PROGRAM" "-cc1" ...
  const std::string job = value_after(output_of({clang, "-###", "-c", "-x", "c", "/dev/null"}), " \"");
  Strings files = {job.substr(0, job.find('"'))};
  const std::optional<std::string> ldd = find_program("ldd");
  if (!ldd) return files;
  const std::string libraries = output_of({*ldd, files[0]});
  for (const std::string_view line : split(libraries, '\n')) {  // NAME => PATH (ADDRESS)
    const size_t start = line.find("=> /");
    if (start != std::string_view::npos)
      files.emplace_back(line.substr(start + 3, line.rfind(" (") - start - 3));
  }
  return files;
}

Strings gcc_files(const std::string& gcc) {
  Strings files;
  for (const std::string name : {"cc1", "cc1plus"})
    files.emplace_back(split(output_of({gcc, "-print-prog-name=" + name}), '\n')[0]);
  return files;
}

}  // namespace

Strings default_compilers() {
  Strings compilers;
  for (const char* name : {"nvcc", "/usr/local/cuda/bin/nvcc", "gcc", "g++", "clang"}) {
    const std::optional<std::string> path = find_program(name);
    if (path && !contains(compilers, *path)) compilers.push_back(*path);
  }
  return compilers;
}

Strings toolchain_files_of(const std::string& compiler) {
  const std::string version = output_of({compiler, "--version"});
  const Strings candidates = has_text(version, "Cuda compiler driver") ? nvcc_files(compiler)
                             : has_text(version, "clang version")      ? clang_files(compiler)
                                                                       : gcc_files(compiler);
  Strings files;
  for (const std::string& candidate : candidates) {
    std::error_code error;
    const std::string path = std::filesystem::canonical(candidate, error);
    if (!error && candidate.starts_with('/') && is_toolchain_file(path)) files.push_back(path);
  }
  return files;
}

}  // namespace kiln
