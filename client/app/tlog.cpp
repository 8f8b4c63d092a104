#include "client/app/tlog.h"

#include "common/base/digest.h"
#include "common/cl/command.h"
#include "common/os/files.h"

namespace kiln {
namespace {

std::string as_line(std::string_view path) { return with_native_slashes(folded_path(path)) + "\r\n"; }

}  // namespace

Tlogs::Tlogs(const CommandLine& compiler, const Environment& environment, const std::string& directory)
    : compiler_(compiler), environment_(environment), directory_(directory) {
  const std::string_view folder = environment.value_or("KILN_TLOG_DIR", "");
  if (!folder.empty() && cl_dialect_of(compiler.program)) folder_ = absolute_path(directory, folder);
}

void Tlogs::write(const pb::Dependencies& dependencies) const {
  if (!are_wanted()) return;
  if (dependencies.inputs().empty()) return write_as_unknown();
  write_one(dependencies.source(), "read", {dependencies.inputs().begin(), dependencies.inputs().end()});
  write_one(dependencies.source(), "write", {dependencies.outputs().begin(), dependencies.outputs().end()});
}

void Tlogs::write_as_unknown() const {
  if (!are_wanted()) return;
  try {
    const ClCommand command = expand_cl_command(
        *cl_dialect_of(compiler_.program), {compiler_.arguments.begin() + 1, compiler_.arguments.end()},
        environment_, [&](const std::string& path) { return read_response_file(directory_, path); });
    // The CUDA targets run this to find a file's headers.
    if (command.has({"E", "EP"})) return;
    for (const ClArgument& argument : command.arguments) {
      if (argument.source().empty()) continue;
      for (const char* kind : {"read", "write"})
        remove_file(path_of(absolute_path(directory_, argument.source()), kind));
    }
  } catch (const BadResponseFile&) {
    return;  // The compiler will fail.
  }
}

std::string Tlogs::path_of(const std::string& source, const char* kind) const {
  return folder_ + "/CL.kiln-" + digest_of(folded_path(source)).hex().substr(0, 16) + '.' + kind + ".1.tlog";
}

void Tlogs::write_one(const std::string& source, const char* kind, const Strings& paths) const {
  std::string text = '^' + as_line(source);
  for (const std::string& path : paths) text += as_line(path);
  try {
    replace_file(path_of(source, kind), to_utf16_file(text));
  } catch (const std::system_error& error) {
    say(std::string("MSBuild may miss changed headers: ") + error.what());
  }
}

}  // namespace kiln
