#pragma once

#include "client/session.h"

namespace kiln {

// As the daemon is to know it.
pb::Command make_command(const CommandLine& compiler, const Environment& environment,
                         const std::string& directory, const Settings& settings);

template <typename Range>
CommandLine with_arguments(const CommandLine& compiler, const Range& arguments) {
  CommandLine line{compiler.program, {compiler.arguments[0]}, compiler.first_for_response_file};
  line.arguments.insert(line.arguments.end(), arguments.begin(), arguments.end());
  return line;
}

// Runs nvcc's dry run, and returns the request that makes a plan of it. Nothing if that fails.
std::optional<pb::Request> request_for_plan(const CommandLine& dry_run, const pb::Command& command,
                                            const Settings& settings, AccessLog& log);

}  // namespace kiln
