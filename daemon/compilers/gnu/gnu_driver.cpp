#include "daemon/compilers/gnu/gnu_driver.h"

#include <array>

#include "daemon/compilers/driver/option.h"
#include "daemon/compilers/driver/prefix_maps.h"
#include "daemon/compilers/gnu/gnu_parser.h"
#include "daemon/compilers/tools/tools.h"

namespace kiln {
namespace {

Strings scan_arguments(const Strings& arguments) {
  constexpr std::array kWriters = {"-MD", "-MMD", "-MP", "-MF",
                                   "-MT", "-MQ",  "-MJ", "--serialize-diagnostics"};
  Strings scan;
  for (size_t at = 0; at < arguments.size(); ++at) {
    const std::string& word = arguments[at];
    const std::optional<OptionMatch> match = word.starts_with('-') ? match_gnu_option(word) : std::nullopt;
    const bool writes = match && (match->row->role == Role::Output || match->row->role == Role::Phase ||
                                  contains(kWriters, match->row->spelling) || word.starts_with("-Wp,-M"));
    const bool is_kept = !writes && !word.starts_with('@');
    if (is_kept) scan.push_back(word);
    if (match && match->takes_next() && ++at < arguments.size() && is_kept) scan.push_back(arguments[at]);
  }
  scan.insert(scan.end(), {"-w", "-M", "-MF", "/dev/null"});
  return scan;
}

class GnuDriver final : public Driver {
  bool drives(std::string_view compiler) const override { return !kIsWindows && is_gnu_compiler(compiler); }

  Result<Invocation> parse(std::string_view /*compiler*/, const Strings& arguments,
                           const Environment& /*environment*/, const ReadFile& read_file) const override {
    return parse_gnu(arguments, read_file);
  }

  Strings prefix_maps(const ParsedCommand& parsed) const override {
    return prefix_map_options(parsed.invocation, PathMap(parsed.command.roots()), parsed.command.directory());
  }

  void prepare_run(const ParsedCommand& parsed, pb::Miss& miss) const override {
    for (std::string& option : prefix_maps(parsed)) miss.add_extra_arguments(std::move(option));
  }

  std::optional<RemoteCommands> remote_commands(const ParsedCommand& parsed) const override {
    if (parsed.invocation.targets_this_cpu) return std::nullopt;
    return gnu_remote_commands(parsed.command.compiler(), parsed.invocation.arguments);
  }
};

}  // namespace

const Driver& gnu_driver() {
  static const GnuDriver driver;
  return driver;
}

std::optional<RemoteCommands> gnu_remote_commands(const std::string& program, const Strings& arguments) {
  // The compiler would ask the worker's processor, which no trace shows.
  const auto is_native = [](const std::string& word) {
    return word == "native" || (word.starts_with('-') && has_text(word, "=native"));
  };
  if (std::ranges::any_of(arguments, is_native)) return std::nullopt;
  RemoteCommands commands{{{program, "-c", "-x", "assembler", "/dev/null", "-o", "/dev/null"}},
                          scan_arguments(arguments)};
  if (contains(arguments, "-gsplit-dwarf")) commands.probes.push_back({"objcopy", "--version"});
  return commands;
}

}  // namespace kiln
