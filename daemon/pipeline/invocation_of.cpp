#include "daemon/pipeline/invocation_of.h"

#include <system_error>

#include "common/files.h"
#include "daemon/compilers/parse.h"
#include "daemon/compilers/response_files.h"

namespace kiln {

Result<Invocation> invocation_of(const pb::Command& command) {
  if (const pb::Step& step = command.step(); command.has_step()) {
    return Invocation{.source = step.outputs(0),
                      .output = step.outputs(0),
                      .arguments = {step.arguments().begin(), step.arguments().end()}};
  }
  const ReadFile read = [&](const std::string& spelled) {
    const std::string path = absolute_path(command.directory(), spelled);
    const std::optional<Stamp> stamp = stamp_of(path);
    // Reading a pipe would take its contents from the compiler.
    if (path.starts_with("/proc/") || path.starts_with("/dev/fd/") || (stamp && !stamp->is_regular())) {
      throw std::system_error(std::make_error_code(std::errc::invalid_argument),
                              path + " is no regular file");
    }
    return read_file(path, ResponseFiles::kMaxBytes);
  };
  return parse_command(command.compiler(), {command.arguments().begin(), command.arguments().end()},
                       Environment(command.environment()), read);
}

}  // namespace kiln
