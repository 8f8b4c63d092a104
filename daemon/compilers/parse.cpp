#include "daemon/compilers/parse.h"

#include <array>

#include "daemon/compilers/cl.h"
#include "daemon/compilers/gnu.h"
#include "daemon/compilers/nvcc.h"

namespace kiln {

std::string_view driver_name(std::string_view compiler) {
  const std::vector<std::string_view> parts = split(base_name(compiler), '-');
  for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
    const std::string_view name = part->substr(0, part->find_first_of(".0123456789"));
    if (!name.empty() && name != "posix" && name != "win") return name;
  }
  return {};
}

Result<Invocation> parse_command(std::string_view compiler, const Strings& arguments,
                                 const Environment& environment, const ReadFile& read_file) {
  std::vector<Invocation::ResponseFile> files;
  const ReadFile read_and_keep = [&](const std::string& path) {
    return files.emplace_back(Invocation::ResponseFile{path, read_file(path)}).text;
  };
  const bool is_for_windows = lower_case(extension_of(compiler)) == ".exe";
  const bool is_nvcc = driver_name(program_name(compiler)) == "nvcc";
  const std::optional<ClDialect> dialect = cl_dialect_of(compiler);
  if (!is_nvcc && !dialect && (kIsWindows || !is_gnu_compiler(compiler)))
    return Refusal{Reason::UnsupportedCompiler, std::string(base_name(compiler))};
  try {
    Result<Invocation> invocation = is_nvcc
                                        ? parse_nvcc(arguments, environment, read_and_keep, is_for_windows)
                                    : dialect ? parse_cl(*dialect, arguments, environment, read_and_keep)
                                              : parse_gnu(arguments, read_and_keep);
    if (!invocation) return invocation;
    invocation->response_files = std::move(files);
    invocation->is_for_windows = is_for_windows;
    return invocation;
  } catch (const BadResponseFile& error) {
    return Refusal{Reason::ResponseFile, error.what()};
  }
}

bool is_gnu_compiler(std::string_view compiler) {
  return contains(std::array{"gcc", "g++", "cc", "c++", "clang", "clang++"}, driver_name(compiler));
}

}  // namespace kiln
