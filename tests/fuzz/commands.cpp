// Command lines. An input's text is the arguments, on a line each.

#include "common/cl/debug_options.h"
#include "daemon/compilers/cl/cl_split.h"
#include "daemon/compilers/driver/side_outputs.h"
#include "daemon/compilers/gnu/gnu_driver.h"
#include "daemon/compilers/nvcc/nvcc_parser.h"
#include "daemon/compilers/registry/drivers.h"
#include "tests/fuzz/fuzz.h"

namespace kiln::fuzz {
namespace {

// Also gives it to all that reads the arguments again.
Result<Invocation> parse(const std::string& compiler, const Parts& parts) {
  size_t files_read = 0;
  const Strings arguments = lines_of(parts.text);
  Result<Invocation> invocation =
      parse_command(compiler, arguments, parts.environment(), [&](const std::string& path) {
        REQUIRE(++files_read <= ResponseFiles::kMaxCount);
        return parts.reader()(path);
      });
  if (!invocation) {
    REQUIRE(stage_of(invocation.why().reason) == Stage::Bypass);
    return invocation;
  }
  REQUIRE(invocation->response_files.size() == files_read);
  if (!invocation->split.parts.empty()) return invocation;
  REQUIRE(may_write(*invocation, "/work", absolute_path("/work", invocation->output)));
  pb::Command command;
  command.set_compiler(compiler);
  command.mutable_arguments()->Add(arguments.begin(), arguments.end());
  const Driver& driver = *driver_for(compiler);
  for (const pb::ObserverKind observer : {pb::SYSTEM_CALLS, pb::HEADER_LISTING}) {
    command.set_observer(observer);
    driver.remote_commands({command, driver, traits_of(command), *invocation});
  }
  return invocation;
}

// The key is made of `arguments`, so they must be all there is to the compile.
void require_same_compile(const std::string& compiler, const Strings& arguments, const Invocation& first) {
  const Result<Invocation> second = parse_command(compiler, arguments, Environment(Strings()), {});
  REQUIRE(second && second->source == first.source && second->output == first.output);
  REQUIRE(second->arguments == arguments && second->targets_this_cpu == first.targets_this_cpu);
}

// Each is run as it is here, and one that split again would never end.
bool is_split_for_good(const std::string& compiler, const Invocation::Split& split) {
  std::vector<Strings> commands = split.parts;
  commands.push_back(split.link);
  for (const Strings& command : commands) {
    const Result<Invocation> one =
        parse_command(compiler, command, Environment(Strings()), Parts("").reader());
    REQUIRE(!one || one->split.parts.empty());
  }
  return !split.parts.empty();
}

const Target kGnu("gnu_command", [](std::string_view input) {
  const Result<Invocation> invocation = parse("/usr/bin/gcc", Parts(input));
  if (!invocation || is_split_for_good("/usr/bin/gcc", invocation->split)) return;
  Strings arguments = invocation->arguments;
  std::erase_if(arguments, [](const std::string& word) { return word.starts_with('@'); });
  require_same_compile("gcc", arguments, *invocation);
});

const Target kNvcc("nvcc_command", [](std::string_view input) {
  const Parts parts(input);
  for (const char* compiler : {"nvcc", "nvcc.exe"}) {
    const Result<Invocation> invocation = parse(compiler, parts);
    if (invocation && !is_split_for_good(compiler, invocation->split) && invocation->response_files.empty() &&
        !invocation->is_for_windows)
      require_same_compile(compiler, invocation->arguments, *invocation);
  }
  REQUIRE(dry_run_arguments(lines_of(parts.text)).back() == "--dryrun");
});

const Target kCl("cl_command", [](std::string_view input) {
  for (const char* compiler : {"cl", "clang-cl"}) {
    const Result<Invocation> invocation = parse(compiler, Parts(input));
    if (!invocation) continue;
    if (invocation->split.parts.empty()) split_cl(*cl_dialect_of(compiler), *invocation);
    // Each is run as it is here, and one that split again would never end.
    for (const Strings& part : invocation->split.parts) {
      const Result<Invocation> one =
          parse_command(compiler, part, Environment(Strings()), Parts("").reader());
      REQUIRE(one && one->split.parts.empty());
    }
  }
});

bool is_about_debugging(const ClArgument& argument) {
  return DebugOptions().take(argument.option) || argument.option == "Gy" || argument.option == "FC";
}

std::vector<Strings> other_arguments(const ClCommand& command) {
  std::vector<Strings> others;
  for (const ClArgument& argument : command.arguments) {
    if (!is_about_debugging(argument)) others.push_back(argument.words);
  }
  others.push_back(command.for_linker);
  return others;
}

void check_cl_rewrite(const Parts& parts, DebugFormat format) {
  const ClCommand command =
      expand_cl_command(ClDialect::Microsoft, lines_of(parts.text), parts.environment(), parts.reader());
  const std::optional<DebugRewrite> rewrite = rewrite_cl(command, format);
  if (!rewrite) return;
  ClCommand rewritten;
  rewritten.add(rewrite->arguments);
  REQUIRE(other_arguments(rewritten) == other_arguments(command));
  REQUIRE(!rewritten.has({"FS", "Gm", "ZI"}));
  // A kiln may start another.
  const std::optional<DebugRewrite> again = rewrite_cl(rewritten, format);
  REQUIRE(rewrite->own_pdb.empty() ? !again : again && again->arguments == rewrite->arguments);
}

void check_nvcc_rewrite(const Parts& parts) {
  const std::optional<DebugRewrite> rewrite =
      rewrite_nvcc(lines_of(parts.text), parts.environment(), parts.reader(), DebugFormat::InObject);
  if (!rewrite) return;
  Strings variables;
  for (const auto& [name, value] : rewrite->variables) {
    if (value) variables.push_back(name + '=' + *value);
  }
  REQUIRE(!rewrite_nvcc(rewrite->arguments, Environment(variables), parts.reader(), DebugFormat::InObject));
}

const Target kClRewrite("cl_rewrite", [](std::string_view input) {
  try {
    for (const DebugFormat format : {DebugFormat::InObject, DebugFormat::OwnPdb})
      check_cl_rewrite(Parts(input), format);
  } catch (const BadResponseFile&) {
    return;
  }
});

const Target kNvccRewrite("nvcc_rewrite", [](std::string_view input) {
  try {
    check_nvcc_rewrite(Parts(input));
  } catch (const BadResponseFile&) {
    return;
  }
});

}  // namespace
}  // namespace kiln::fuzz
