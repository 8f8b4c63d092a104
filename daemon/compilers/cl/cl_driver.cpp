#include "daemon/compilers/cl/cl_driver.h"

#include "common/os/files.h"
#include "daemon/compilers/cl/cl_parser.h"
#include "daemon/compilers/cl/cl_split.h"
#include "daemon/compilers/cl/type_server.h"

namespace kiln {
namespace {

const std::string& program_of(const pb::Command& command) {
  return command.has_step() ? command.step().arguments(0) : command.compiler();
}

ClDialect dialect_of(std::string_view program) {
  return cl_dialect_of(program).value_or(ClDialect::Microsoft);
}

// A worker on Windows compiles text that was preprocessed here.
std::optional<RemoteCommands> commands_for_split(const ParsedCommand& parsed) {
  const std::string& program = program_of(parsed.command);
  std::optional<ClSplit> split = split_cl(dialect_of(program), parsed.invocation);
  if (!split) return std::nullopt;
  RemoteCommands commands{{}, std::move(split->preprocess)};
  if (dialect_of(program) == ClDialect::Microsoft) return commands;
  Strings& probe = commands.probes.emplace_back(Strings{program, "-###"});
  probe.insert(probe.end(), parsed.invocation.arguments.begin(), parsed.invocation.arguments.end());
  return commands;
}

class ClDriver final : public Driver {
  bool drives(std::string_view compiler) const override { return cl_dialect_of(compiler).has_value(); }

  Result<Invocation> parse(std::string_view compiler, const Strings& arguments,
                           const Environment& environment, const ReadFile& read_file) const override {
    Result<Invocation> invocation = parse_cl(dialect_of(compiler), arguments, environment, read_file);
    if (!invocation) return invocation;
    // MSBuild's response files also name every other source that is out of date, and so must stay out of the
    // key.
    invocation->arguments_hold_response_files = true;
    invocation->may_hide_paths = true;  // In CodeView.
    return invocation;
  }

  bool absorbs_variable(std::string_view name, const pb::Command& /*command*/) const override {
    return name == "CL" || name == "_CL_";
  }

  // Not /showIncludes, which is translated, loses letters to the console's code page, and would mix with the
  // user's own.
  pb::Listing header_listing(const ParsedCommand& parsed) const override {
    if (dialect_of(program_of(parsed.command)) == ClDialect::Microsoft)
      return listing_by(pb::Listing::SOURCE_DEPENDENCIES, {"/sourceDependencies"}, parsed);
    return listing_by(pb::Listing::HEADER_LIST,
                      {"-Xclang", "-sys-header-deps", "-Xclang", "-header-include-file", "-Xclang"}, parsed);
  }

  std::optional<RemoteCommands> remote_commands(const ParsedCommand& parsed) const override {
    const pb::Command& command = parsed.command;
    if (command.observer() == pb::HEADER_LISTING) return commands_for_split(parsed);
    if (parsed.invocation.targets_this_cpu || dialect_of(command.compiler()) != ClDialect::Clang)
      return std::nullopt;
    RemoteCommands commands{{{command.compiler(), "--version"}},
                            {"/Zs", "-Xclang", "-Eonly", "-Qunused-arguments"}};
    commands.scan.insert(commands.scan.end(), command.arguments().begin(), command.arguments().end());
    return commands;
  }

  // An object whose types are in a PDB is of no use once other compiles have changed that.
  Result<void> check_outputs(const ParsedCommand& parsed) const override {
    const std::string& directory = parsed.command.directory();
    const std::string& own_pdb = parsed.invocation.named.own_pdb;
    if (!own_pdb.empty() && stat_file(absolute_path(directory, own_pdb))) return ok();
    return refers_to_type_server(absolute_path(directory, parsed.invocation.output))
               ? Uncacheable{Reason::TypeServer}
               : ok();
  }
};

}  // namespace

const Driver& cl_driver() {
  static const ClDriver driver;
  return driver;
}

pb::Listing listing_by(pb::Listing::Format format, const Strings& options, const ParsedCommand& parsed) {
  const Invocation& invocation = parsed.invocation;
  const bool is_ours = invocation.named.header_list.empty();
  // Debug information records the arguments, so the name is no temporary one.
  const std::string path = is_ours ? invocation.output + ".kiln-headers" : invocation.named.header_list;
  pb::Listing listing;
  listing.set_format(format);
  listing.set_path(absolute_path(parsed.command.directory(), path));
  if (!is_ours) return listing;
  listing.mutable_arguments()->Add(options.begin(), options.end());
  listing.add_arguments(path);
  return listing;
}

void resolve_header_list(Invocation& invocation, const std::string& directory) {
  std::string& list = invocation.named.header_list;
  if (invocation.kind == Invocation::Kind::Cl && !list.empty() &&
      stat_file(absolute_path(directory, list)).value_or(FileStat{}).is_directory())
    list = join_path(list, base_name(invocation.source)) + ".json";
}

}  // namespace kiln
