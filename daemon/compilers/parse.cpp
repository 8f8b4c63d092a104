#include "daemon/compilers/parse.h"

#include <array>

#include "daemon/compilers/gnu.h"
#include "daemon/compilers/nvcc.h"

namespace kiln {
namespace {

// "g++" for x86_64-linux-gnu-g++-12, and "cl" for clang-cl.
std::string_view driver_name(std::string_view compiler) {
  const std::vector<std::string_view> parts = split(base_name(compiler), '-');
  for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
    const std::string_view name = part->substr(0, part->find_first_of(".0123456789"));
    if (!name.empty() && name != "posix" && name != "win") return name;
  }
  return {};
}

}  // namespace

Result<Invocation> parse_command(std::string_view compiler, const Strings& arguments,
                                 const Environment& environment, const ReadFile& read_file) {
  const std::string_view name = driver_name(compiler);
  if (name == "nvcc") return parse_nvcc(arguments, environment, read_file);
  if (contains(std::array{"gcc", "g++", "cc", "c++", "clang", "clang++"}, name)) {
    return parse_gnu(arguments, read_file);
  }
  return Refusal{Reason::UnsupportedCompiler, std::string(base_name(compiler))};
}

}  // namespace kiln
