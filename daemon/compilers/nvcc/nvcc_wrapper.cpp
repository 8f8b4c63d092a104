#include "daemon/compilers/nvcc/nvcc_wrapper.h"

#include "common/base/words.h"
#include "common/os/files.h"
#include "daemon/compilers/tools/installed_tool.h"
#include "daemon/compilers/tools/tools.h"

namespace kiln {
namespace {

// The real one has several megabytes, and a compiled wrapper far less.
constexpr uint64_t kMaxWrapperSize = 1 << 20;

bool is_large(const std::string& path) { return stat_file(path).value_or(FileStat{}).size > kMaxWrapperSize; }

}  // namespace

std::optional<std::string> unwrapped_nvcc(const std::string& compiler) {
  if (is_windows_program(compiler)) return installed_tool(compiler) ? std::optional(compiler) : std::nullopt;
  if (is_large(compiler)) return compiler;
  if (!stat_file(compiler).value_or(FileStat{}).is_regular()) return std::nullopt;
  const std::string script = read_file(compiler, kMaxWrapperSize);
  std::vector<std::string_view> lines = split(script, '\n');
  std::erase_if(lines, [](std::string_view line) { return line.empty() || line.starts_with('#'); });
  constexpr std::string_view kAllArguments = " \"$@\"";
  if (lines.size() != 1 || !lines[0].ends_with(kAllArguments)) return std::nullopt;
  const std::optional<Strings> words =
      split_shell_words(lines[0].substr(0, lines[0].size() - kAllArguments.size()));
  const bool only_runs =
      words && words->size() == 2 && words->front() == "exec" && words->back().starts_with('/');
  return only_runs && is_large(words->back()) ? std::optional(words->back()) : std::nullopt;
}

}  // namespace kiln
