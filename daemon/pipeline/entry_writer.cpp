#include "daemon/pipeline/entry_writer.h"

#include "common/truncation.h"
#include "daemon/compilers/nvcc_cutoff.h"
#include "daemon/compilers/prefix_maps.h"
#include "daemon/pipeline/command_key.h"
#include "daemon/pipeline/module_ids.h"

namespace kiln {
namespace {

// ptxas names its input in warnings, and that name is not in its key.
constexpr std::string_view kInputMark = "\x01input\x01";

bool names_input(const pb::Command& command) {
  return command.step().tool() == "ptxas" && !command.step().inputs().empty();
}

// Its first line is like "a.o: a.c", where .su files and listings have no blank after the colon.
bool is_depfile(const std::string& path) {
  const std::string start = read_range(open_for_reading(path), 0, 2 * kMaxPathLength);
  const size_t colon = start.find(':');
  return colon != std::string::npos && start.compare(colon, 2, ": ") == 0 && !contains(start, '\0');
}

// Fatbins and CodeView can hold a path where no search finds it, and so can what some options write.
bool hides_paths(const pb::Report& report, const Invocation& invocation) {
  const auto has_such_option = [](const pb::Program& program) {
    return std::ranges::any_of(program.arguments(), may_hide_paths);
  };
  const bool is_whole_nvcc = invocation.kind == Invocation::Kind::Nvcc && !report.ran_as_steps();
  return is_whole_nvcc || invocation.kind == Invocation::Kind::Cl ||
         std::ranges::any_of(invocation.arguments, may_hide_paths) ||
         std::ranges::any_of(invocation.implicit_arguments, may_hide_paths) ||
         std::ranges::any_of(report.trace().programs(), has_such_option);
}

std::optional<Refusal> find_truncated_output(const pb::Command& command, const Footprint& footprint) {
  std::set<std::string> paths;
  for (const std::string& output : command.step().outputs()) paths.insert(path_for_daemon(command, output));
  for (const Footprint::Output& output : footprint.outputs) paths.insert(output.path);
  const auto truncated = std::ranges::find_if(paths, is_truncated);
  if (truncated == paths.end()) return std::nullopt;
  return Refusal{Reason::IncompleteOutput, std::string(base_name(*truncated)) + " is cut short"};
}

}  // namespace

Result<pb::Entry> EntryWriter::write(const pb::Report& report, const Invocation& invocation,
                                     const Footprint& footprint) {
  const Result<std::vector<pb::Entry>> steps = entries_of_steps(report);
  if (!steps) return steps.refusal();
  if (auto refusal = find_truncated_output(report.command(), footprint)) return *refusal;
  Result<pb::Inputs> inputs = recorder_.record(report, invocation, footprint, *steps);
  if (!inputs) return inputs.refusal();
  pb::Entry entry;
  *entry.mutable_inputs() = std::move(*inputs);

  const pb::Command& command = report.command();
  const pb::Step& step = command.step();
  const Roots roots(command.roots());
  pb::Outputs& outputs = *entry.mutable_outputs();
  outputs.set_compile_us(report.compile_us());
  outputs.mutable_steps()->Add(footprint.steps.begin(), footprint.steps.end());
  for (const pb::Entry& part : *steps) {
    for (const std::string& tool : part.outputs().steps()) {
      if (tool != kFingerprintTool) outputs.add_steps(tool);
    }
    outputs.mutable_architectures()->MergeFrom(part.outputs().architectures());
  }
  bool is_tied = !roots.empty() && (hides_paths(report, invocation) || has_unique_module_id(report));
  for (pb::Text& text : *outputs.mutable_text() = report.text()) {
    text.set_bytes(roots.hide(names_input(command) ? replace_all(text.bytes(), step.inputs(0), kInputMark)
                                                   : text.bytes()));
    is_tied |= holds_root(text.bytes(), roots);
  }

  Strings planned;
  for (const std::string& output : step.outputs()) {
    pb::OutputFile& file = *outputs.add_files();
    file.set_step_output(planned.size());
    planned.push_back(path_for_daemon(command, output));
    if (!stamp_of(planned.back())) return Refusal{Reason::MissingOutput, output};
    is_tied |= add_file(command, {planned.back(), step.tool() != "host"}, true, file);
  }
  for (const Footprint::Output& output : footprint.outputs) {
    if (contains(planned, output.path)) continue;
    pb::OutputFile& file = *outputs.add_files();
    file.set_path(roots.hide(output.path));
    is_tied |=
        add_file(command, output, output.path == absolute_path(command.directory(), invocation.output), file);
  }
  // PTX spells strings as numbers, so the search goes over what cicc was given.
  if (!roots.empty() && step.tool().starts_with("cicc")) {
    for (const std::string& input : step.inputs())
      is_tied |= output_may_hold_root(path_for_daemon(command, input), roots);
    is_tied |= step.directory().empty();
  }
  if (is_tied) *entry.mutable_inputs()->mutable_roots() = command.roots();
  return entry;
}

Result<std::vector<pb::Entry>> EntryWriter::entries_of_steps(const pb::Report& report) const {
  std::vector<pb::Entry> entries;
  for (const std::string& id : report.step_entries()) {
    if (id.empty() || !store_.read_entry(Digest::from_raw(id), entries.emplace_back()))
      return Refusal{Reason::StepNotStored};
  }
  return entries;
}

bool EntryWriter::add_file(const pb::Command& command, const Footprint::Output& output, bool is_primary,
                           pb::OutputFile& file) {
  const Roots roots(command.roots());
  file.set_keeps_mode(output.keeps_mode);
  if (!roots.empty() && !is_primary && is_depfile(output.path)) {
    const std::string text = roots.escaped_for_make().hide(read_file(output.path, size_t{1} << 30));
    file.set_is_depfile(true);
    file.set_digest(store_.put_bytes(text).raw());
    return holds_root(text, roots.escaped_for_make());
  }
  file.set_digest(store_.put_file(output.path).raw());
  // cudafe++ keeps the real paths of its input, which is in its key, for the host compiler to map.
  return !roots.empty() && command.step().tool() != "cudafe++" && output_may_hold_root(output.path, roots);
}

void localise(pb::Outputs& outputs, const pb::Command& command) {
  const Roots roots(command.roots());
  for (pb::OutputFile& file : *outputs.mutable_files()) {
    file.set_path(file.has_step_output() ? path_for_daemon(command, command.step().outputs().at(
                                                                        static_cast<int>(file.step_output())))
                                         : roots.reveal(file.path()));
  }
  for (pb::Text& text : *outputs.mutable_text()) {
    text.set_bytes(roots.reveal(names_input(command)
                                    ? replace_all(text.bytes(), kInputMark, command.step().inputs(0))
                                    : text.bytes()));
  }
}

}  // namespace kiln
