#include "daemon/compilers/remote_commands.h"

#include <array>

#include "daemon/compilers/cl_halves.h"
#include "daemon/compilers/option.h"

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

std::optional<RemoteCommands> windows_commands(const pb::Command& command, const Invocation& invocation) {
  if (invocation.kind == Invocation::Kind::Nvcc) return std::nullopt;
  if (invocation.kind != Invocation::Kind::Cl) return RemoteCommands();
  const ClDialect dialect = cl_dialect_of(command.compiler()).value_or(ClDialect::Microsoft);
  std::optional<ClHalves> halves = halve_cl(dialect, invocation);
  if (!halves) return std::nullopt;
  RemoteCommands commands{{}, std::move(halves->preprocess)};
  if (dialect == ClDialect::Microsoft) return commands;
  Strings& probe = commands.probes.emplace_back(Strings{command.compiler(), "-###"});
  probe.insert(probe.end(), invocation.arguments.begin(), invocation.arguments.end());
  return commands;
}

}  // namespace

std::optional<RemoteCommands> remote_commands(const pb::Command& command, const Invocation& invocation) {
  if (kIsWindows) return windows_commands(command, invocation);
  if (invocation.kind == Invocation::Kind::Cl) {
    if (invocation.targets_this_cpu || cl_dialect_of(command.compiler()) != ClDialect::Clang)
      return std::nullopt;
    RemoteCommands commands{{{command.compiler(), "--version"}},
                            {"/Zs", "-Xclang", "-Eonly", "-Qunused-arguments"}};
    commands.scan.insert(commands.scan.end(), command.arguments().begin(), command.arguments().end());
    return commands;
  }
  const pb::Step& step = command.step();
  if (command.has_step() ? step.arguments().empty() : invocation.kind != Invocation::Kind::Gnu)
    return std::nullopt;
  const std::string& program = command.has_step() ? step.arguments(0) : command.compiler();
  if (command.has_step() && step.tool() != "host") return RemoteCommands{{{program, "--version"}}};

  const Strings arguments(invocation.arguments.begin() + (command.has_step() ? 1 : 0),
                          invocation.arguments.end());
  // The compiler would ask the worker's processor, which no trace shows.
  const auto is_native = [](const std::string& word) {
    return word.starts_with('-') && has_text(word, "=native");
  };
  if (invocation.targets_this_cpu || std::ranges::any_of(arguments, is_native) ||
      contains(arguments, "native"))
    return std::nullopt;
  RemoteCommands commands{{{program, "-c", "-x", "assembler", "/dev/null", "-o", "/dev/null"}},
                          scan_arguments(arguments)};
  if (contains(arguments, "-gsplit-dwarf")) commands.probes.push_back({"objcopy", "--version"});
  return commands;
}

}  // namespace kiln
