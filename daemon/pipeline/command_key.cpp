#include "daemon/pipeline/command_key.h"

#include <array>

#include "common/base/path_map.h"
#include "daemon/compilers/driver/prefix_maps.h"
#include "daemon/compilers/tools/variables.h"
#include "daemon/inputs/files/machine.h"
#include "daemon/model/step_paths.h"

namespace kiln {
namespace {

// Names the roots by number wherever that cannot hide a difference between two checkouts.
class SharedKey {
 public:
  SharedKey(const pb::Command& command, const Driver& driver)
      : command_(command), path_map_(command.roots()) {
    const Environment environment(command.environment());
    add_exact(kRulesPart, kRules);
    if (!code_page_identity().empty()) add_exact("code page", placeholder_for(code_page_identity()));
    add_exact("roots", std::to_string(command.roots_size()));
    add_path("directory", command.directory());
    add_path("PWD", command.directory_alias().empty() ? command.directory() : command.directory_alias());
    // From above a root, a relative path can reach into it.
    is_tied_ = path_map_.index_of(command.directory()) &&
               std::ranges::any_of(path_map_.directories(), [&](const std::string& root) {
                 return root != command.directory() && is_within(root, command.directory());
               });
    std::vector<std::string_view> assignments;
    for (const std::string_view assignment : environment.assignments()) {
      const std::string_view name = assignment.substr(0, assignment.find('='));
      const bool is_spent = driver.absorbs_variable(name, command);
      if ((affects_compile(name) && !is_spent) || contains(command.extra_variables(), name))
        assignments.push_back(assignment);
    }
    std::ranges::sort(assignments);
    for (const std::string_view assignment : assignments) add_variable(assignment);
  }

  void add_variable(std::string_view assignment) {
    const std::string_view name = assignment.substr(0, assignment.find('='));
    is_compiler_variable(name)
        ? add_exact("variable", assignment)
        : add_exact("variable", assignment, std::string(name) + '=' + placeholder_for(assignment));
  }

  void tie_to_checkout() { is_tied_ = true; }

  void add_exact(std::string_view name, std::string_view text, std::optional<std::string_view> shown = {}) {
    is_tied_ |= path_map_.to_portable(text) != text;
    key_.add(name, text, shown.value_or(text));
  }
  void add_long_text(std::string_view name, std::string_view text) {
    const std::string hidden = path_map_.to_portable(text);
    key_.add(name, hidden, placeholder_for(hidden));
  }
  void add_path(std::string_view name, std::string_view text) {
    const std::string hidden = path_map_.to_portable(text);
    // A root that was not taken for one could still lead another checkout to this one's files.
    is_tied_ |= std::ranges::any_of(path_map_.directories(),
                                    [&](const std::string& root) { return has_text(hidden, root + '/'); });
    key_.add(name, hidden);
  }

  template <typename Range>
  void add_arguments(const Range& arguments) {
    bool follows_define = false;
    for (const std::string& argument : arguments) {
      // A macro's value can reach the object in any form.
      const auto marks_define = [&](const char* mark) { return has_text(' ' + argument, mark); };
      if (follows_define ||
          std::ranges::any_of(std::array{" -D", "=-D", ",-D", "\"-D", "--define-macro"}, marks_define)) {
        add_exact("argument", argument);
      } else {
        add_path("argument", argument);
      }
      follows_define = argument == "-D" || argument == "--define-macro";
    }
  }

  Key finish() && {
    for (const std::string& root : command_.roots()) key_.add("root", is_tied_ ? root : "");
    return std::move(key_).finish_with_parts();
  }

 private:
  const pb::Command& command_;
  PathMap path_map_;
  KeyBuilder key_;
  bool is_tied_ = false;
};

}  // namespace

Result<Key> key_of(const ParsedCommand& parsed, FileDigests& digests) {
  const pb::Command& command = parsed.command;
  const Invocation& invocation = parsed.invocation;
  if (command.has_step()) return step_key(parsed, command.step(), digests);
  const std::optional<Digest> source = digests.of(join_path(command.directory(), invocation.source));
  if (!source) return Uncacheable{Reason::UnreadableSource, invocation.source};
  SharedKey key(command, parsed.driver);
  key.add_path("compiler", command.compiler());
  key.add_exact("source", source->hex(), source->hex().substr(0, 12));
  key.add_arguments(invocation.arguments);
  for (const Invocation::ResponseFile& file : invocation.response_files) {
    if (!invocation.arguments_hold_response_files) key.add_long_text("response file", file.text);
  }
  for (const std::string& name : invocation.variables)
    key.add_variable((name + '=').append(Environment(command.environment()).value_or(name, "")));
  if (maps_part_of_a_root(invocation, PathMap(command.roots()))) key.tie_to_checkout();
  if (invocation.targets_this_cpu) key.add_exact("cpu", cpu_identity(), placeholder_for(cpu_identity()));
  if (invocation.targets_this_gpu)
    key.add_exact("gpu", parsed.driver.key_part_of_probe(command.probe_output()));
  return std::move(key).finish();
}

Result<Key> step_key(const ParsedCommand& parsed, const pb::Step& step, FileDigests& digests) {
  const pb::Command& command = parsed.command;
  SharedKey key(command, parsed.driver);
  key.add_exact("step", step.tool());
  key.add_arguments(step.key_parts());
  if (maps_part_of_a_root({.arguments = {step.key_parts().begin(), step.key_parts().end()}},
                          PathMap(command.roots())))
    key.tie_to_checkout();
  key.add_exact("outputs", std::to_string(step.outputs_size()));  // An entry names them by number.
  std::vector<Digest> contents;
  for (const std::string& input : step.inputs()) {
    const std::optional<Digest> digest = digests.of_private(path_for_daemon(command, input));
    if (!digest) return Uncacheable{Reason::UnreadableSource, input};
    contents.push_back(*digest);
  }
  if (step.input_form() != pb::Step::BYTES) {
    key.add_exact("form", std::to_string(step.input_form()));
    const std::optional<Digest> in_form = digests.derived(
        contents, step.input_form(), [&] { return parsed.driver.digest_of_inputs(command, step); });
    if (in_form) contents = {*in_form};
    key.add_exact("in that form", in_form ? "yes" : "no");
  }
  for (const Digest& digest : contents) key.add_exact("input", digest.hex());
  return std::move(key).finish();
}

}  // namespace kiln
