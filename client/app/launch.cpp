#include "client/app/launch.h"

#include <cstdlib>

#include "client/app/compile.h"
#include "client/app/normalise.h"
#include "client/link/command.h"
#include "client/process/children.h"

namespace kiln {
namespace {

void announce_fallback(const std::exception& error) {
  OnceNotice(Environment::of_this_process(), error.what())
      .announce(std::string("compiling without the cache: ") + error.what());
}

std::optional<Settings> settings_or_notice(const CommandLine& compiler, const std::string& directory) {
  try {
    return load_settings(Environment::of_this_process(), directory, compiler.arguments);
  } catch (const std::exception& error) {
    announce_fallback(error);
    return std::nullopt;
  }
}

}  // namespace

void launch(CommandLine compiler, const std::string& directory) {
  if (cl_dialect_of(compiler.program)) compiler.first_for_response_file = 1;
  const Observers observers = system_observers();
  // The launcher around this one has chosen the format, and would take the settings for inputs.
  if (std::ranges::any_of(observers, &Observer::is_watching_us)) replace_process(compiler);
  const std::optional<Settings> settings = settings_or_notice(compiler, directory);
  if (!settings || !settings->disable)
    normalise(compiler, directory, debug_format(settings.value_or(Settings())));
  const Environment environment = Environment::of_this_process();
  const Tlogs tlogs(compiler, environment, directory);
  try {
    if (settings && !settings->disable) {
      const DaemonClient daemon(*settings);
      Session session(*settings, environment, compiler, daemon);
      pb::Command command = make_command(compiler, environment, directory, *settings, observers[0]->kind());
      if (const std::optional<Exit> exit = compile(std::move(command), session, observers, tlogs))
        children::exit_like(exit->status, exit->signal);
    }
  } catch (const CannotStart&) {
    // Said below, unless it is a script without #!, which runs there.
  } catch (const std::exception& error) {
    announce_fallback(error);
  }
  tlogs.write_as_unknown();
  children::unwatch_signals();
  replace_process(compiler);
}

}  // namespace kiln
