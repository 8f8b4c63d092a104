#include "daemon/inputs/facts/surroundings.h"

#include <array>

#include "common/base/digest.h"
#include "common/os/environment.h"
#include "common/os/files.h"
#include "common/os/program_search.h"
#include "common/protocol/roots.h"
#include "daemon/compilers/tools/variables.h"
#include "daemon/inputs/files/machine.h"

namespace kiln {
namespace {

// Within each directory of its path, the loader tries these first.
constexpr std::array kFoldersOfLoader = {"glibc-hwcaps", "tls",      "x86_64",  "haswell",
                                         "xeon_phi",     "avx512_1", "aarch64", "atomics"};

// Where the lists of directories in a command's variables lead.
class Searches {
 public:
  explicit Searches(const pb::Command& command)
      : directory_(command.directory()), environment_(command.environment()), roots_(command) {}

  const Environment& environment() const { return environment_; }

  // Facts about a directory within a root say nothing of the same list under other roots.
  std::string digest_of_list(std::string_view variable) const {
    const std::optional<std::string_view> list = environment_.find(variable);
    if (!list) return "";
    std::string text(*list);
    for (const std::string& root : roots_.all().directories()) text.append(1, '\0').append(root);
    return digest_of(text).raw();
  }

  // Each file that may have that name, up to the first that can be run.
  std::string programs_named(std::string_view name) {
    if (path_.empty()) path_ = environment_.search_path(directory_);
    std::string found;
    search_directories(path_, name, [&](const std::string& path) {
      const StatResult status = try_stat(path);
      if (status.is_absent() || (status.is_present() && !status.stamp.is_regular())) return false;
      found.append(roots_.to_portable(path)).push_back('\0');
      return status.stamp.is_executable();
    });
    return found;
  }

  // All files of those names, since a library for another processor is passed over.
  std::string digest_of_found(const pb::LibrarySearch& search) const {
    Hasher found;
    // An empty entry is the working directory. nvcc puts one into a path that the user has not set.
    const bool is_of_loader = search.variable() == kLoaderPath;
    if (!is_of_loader && !environment_.find(search.variable())) return found.finish().raw();
    const std::string list =
        replace_all(environment_.value_or(search.variable(), ""), is_of_loader ? ";" : ":", ":");
    for (const std::string_view entry : split(list, ':')) {
      if (contains(entry, '$')) found.add_field(entry);  // The loader expands it.
      const std::string directory = absolute_path(directory_, entry);
      if (try_stat(directory).is_absent()) continue;
      for (const std::string& name : search.names()) {
        const std::string path = join_path(directory, name);
        if (!try_stat(path).is_absent()) found.add_field(roots_.to_portable(path));
      }
    }
    return found.finish().raw();
  }

 private:
  const std::string& directory_;
  const Environment environment_;
  const Roots roots_;
  Strings path_;
};

// Values are stored as digests, since a script may name a secret.
std::optional<std::string> value_digest(const Environment& environment, std::string_view name) {
  const std::optional<std::string_view> value = environment.find(name);
  return value ? std::optional(digest_of(*value).raw()) : std::nullopt;
}

void record_library_search(std::string_view variable, const std::set<std::string>& names,
                           const Searches& searches, pb::Inputs& inputs) {
  if (names.empty()) return;
  pb::LibrarySearch& search = *inputs.add_library_searches();
  search.set_variable(std::string(variable));
  search.set_value_digest(searches.digest_of_list(variable));
  search.mutable_names()->Add(names.begin(), names.end());
  search.set_found_digest(searches.digest_of_found(search));
}

}  // namespace

void record_surroundings(const pb::Report& report, Surroundings surroundings, pb::Inputs& inputs) {
  const pb::Command& command = report.command();
  Searches searches(command);
  if (!report.text().empty()) {
    inputs.set_terminal(command.terminal());
    for (const std::string_view name : presentation_variables()) surroundings.variables.emplace(name);
  }
  for (const std::string& name : surroundings.variables) {
    pb::Variable& variable = *inputs.add_variables();
    variable.set_name(name);
    if (const auto digest = value_digest(searches.environment(), name)) variable.set_value_digest(*digest);
    if (counts_by_effect(name)) variable.set_value(std::string(searches.environment().value_or(name, "")));
  }
  pb::PathSearch& search = *inputs.mutable_path_search();
  search.set_path_digest(searches.digest_of_list("PATH"));
  for (const std::string& name : surroundings.programs) {
    pb::PathSearch::Program& program = *search.add_programs();
    program.set_name(name);
    program.set_found(searches.programs_named(name));
  }
  if (report.trace().observer() != pb::SYSTEM_CALLS) return;
  surroundings.libraries.insert(kFoldersOfLoader.begin(), kFoldersOfLoader.end());
  record_library_search(kLoaderPath, surroundings.libraries, searches, inputs);
  record_library_search(kLinkerPath, surroundings.specs, searches, inputs);
}

void inherit_surroundings(const pb::Inputs& step, const pb::Command& command, Surroundings& surroundings) {
  for (const pb::Variable& variable : step.variables()) surroundings.variables.insert(variable.name());
  // The compiler puts its own directories first.
  const std::string toolkit = command.has_toolkit() ? numbered_root(command.roots_size() - 2) : "";
  for (const auto& program : step.path_search().programs()) {
    if (toolkit.empty() || !is_within(program.found(), toolkit)) surroundings.programs.insert(program.name());
  }
  for (const pb::LibrarySearch& search : step.library_searches()) {
    (search.variable() == kLoaderPath ? surroundings.libraries : surroundings.specs)
        .insert(search.names().begin(), search.names().end());
  }
}

Result<void> check_surroundings(const pb::Inputs& inputs, const pb::Command& command) {
  const auto changed = [](const std::string& what) { return Uncacheable{Reason::ChangedEnvironment, what}; };
  if (inputs.has_terminal() && inputs.terminal() != command.terminal()) return changed("the terminal");
  if (!inputs.processor().empty() && inputs.processor() != digest_of(cpu_identity()).view())
    return changed("the processor");
  if (!inputs.host().empty() && inputs.host() != digest_of(host_identity()).view())
    return changed("the machine's name or kernel");
  Searches searches(command);
  for (const pb::Variable& variable : inputs.variables()) {
    if (value_digest(searches.environment(), variable.name()).value_or("") != variable.value_digest())
      return changed(variable.name());
  }
  for (const pb::LibrarySearch& search : inputs.library_searches()) {
    if (searches.digest_of_list(search.variable()) != search.value_digest() &&
        searches.digest_of_found(search) != search.found_digest())
      return changed(search.variable());
  }
  const pb::PathSearch& search = inputs.path_search();
  if (searches.digest_of_list("PATH") == search.path_digest()) return ok();
  for (const pb::PathSearch::Program& program : search.programs()) {
    if (searches.programs_named(program.name()) != program.found())
      return changed(program.name() + " on PATH");
  }
  return ok();
}

}  // namespace kiln
