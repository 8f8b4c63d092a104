#include "client/command.h"

#include <filesystem>

#include "common/roots.h"

namespace kiln {
namespace {

// Without links, as the working directory is. None, if that is not under any.
Strings roots_for(const std::string& directory, const Settings& settings) {
  Strings roots;
  if (kIsWindows) return roots;  // No documented option keeps cl from writing a checkout's paths.
  for (const std::string& spelled : settings.base_dir) {
    std::error_code missing;
    const std::string real = std::filesystem::canonical(spelled, missing).string();
    roots.push_back(missing ? spelled : real);
  }
  return Roots(roots).index_of(directory) ? roots : Strings();
}

// Only the launcher can tell, since a name like /proc/self/cwd leads elsewhere for the daemon.
std::string alias_of(const std::string& directory, const Environment& environment) {
  const std::string named(environment.value_or("PWD", directory));
  if (named == directory || !named.starts_with('/')) return "";
  const std::optional<Stamp> first = stamp_of(named);
  const std::optional<Stamp> second = stamp_of(directory);
  return first && second && first->device == second->device && first->inode == second->inode ? named : "";
}

}  // namespace

pb::Command make_command(const CommandLine& compiler, const Environment& environment,
                         const std::string& directory, const Settings& settings) {
  pb::Command command;
  command.set_started_ns(wall_clock_ns());
  command.set_compiler(compiler.program);
  command.mutable_arguments()->Add(compiler.arguments.begin() + 1, compiler.arguments.end());
  command.set_directory(directory);
  command.set_directory_alias(alias_of(directory, environment));
  command.set_access_rights(own_access_rights());
  for (const std::string_view text : environment.assignments())
    command.add_environment(text.data(), text.size());
  command.set_terminal(describe_terminal());
  command.mutable_extra_variables()->Add(settings.extra_variables.begin(), settings.extra_variables.end());
  for (const std::string& root : roots_for(directory, settings)) command.add_roots(root);
  return command;
}

std::optional<pb::Request> request_for_plan(const CommandLine& dry_run, const pb::Command& command,
                                            const Settings& settings, AccessLog& log) {
  const Strings environment(command.environment().begin(), command.environment().end());
  const std::optional<TracedRun> run = run_traced(dry_run, {command.directory(), environment}, log);
  if (!run || run->failed() || run->text_overflowed) return std::nullopt;
  // The plan is on standard error, but on Windows on standard output.
  std::string text;
  for (const pb::Text& piece : run->text) {
    if (!kIsWindows && !piece.is_stderr()) return std::nullopt;
    text.insert(piece.is_stderr() && kIsWindows ? 0 : text.size(), piece.bytes());
  }
  pb::Request request;
  *request.mutable_plan()->mutable_command() = command;
  request.mutable_plan()->set_dry_run(text);
  request.mutable_plan()->set_early_cutoff(settings.early_cutoff);
  return request;
}

}  // namespace kiln
