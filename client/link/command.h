#pragma once

#include "client/link/session.h"

namespace kiln {

// As the daemon is to know it.
pb::Command make_command(const CommandLine& compiler, const Environment& environment,
                         const std::string& directory, const Settings& settings, pb::ObserverKind observer);

template <typename Range>
CommandLine with_arguments(const CommandLine& compiler, const Range& arguments) {
  CommandLine line{compiler.program, {compiler.arguments[0]}, compiler.first_for_response_file};
  line.arguments.insert(line.arguments.end(), arguments.begin(), arguments.end());
  return line;
}

}  // namespace kiln
