#include "daemon/pipeline/result_recorder.h"

#include "common/formats/truncation.h"
#include "daemon/compilers/driver/prefix_maps.h"
#include "daemon/compilers/registry/drivers.h"
#include "daemon/model/step_paths.h"
#include "daemon/pipeline/command_key.h"
#include "daemon/pipeline/events.h"

namespace kiln {
namespace {

// Stands for a step's input in its text, since that name is not in its key.
constexpr std::string_view kInputMark = "\x01input\x01";

bool names_input(const ParsedCommand& parsed) {
  return parsed.traits.names_input_in_text && !parsed.command.step().inputs().empty();
}

// Its first line is like "a.o: a.c", where .su files and listings have no blank after the colon.
bool is_depfile(const std::string& path) {
  const std::string start = read_range(open_for_reading(path), 0, 2 * kMaxPathLength);
  const size_t colon = start.find(':');
  return colon != std::string::npos && start.compare(colon, 2, ": ") == 0 && !contains(start, '\0');
}

// Some formats can hold a path where no search finds it, and so can what some options write.
bool hides_paths(const pb::Report& report, const Invocation& invocation) {
  const auto has_such_option = [](const pb::Program& program) {
    return std::ranges::any_of(program.arguments(), may_hide_paths);
  };
  return (invocation.may_hide_paths && !report.ran_as_steps()) ||
         std::ranges::any_of(invocation.arguments, may_hide_paths) ||
         std::ranges::any_of(invocation.implicit_arguments, may_hide_paths) ||
         std::ranges::any_of(report.trace().programs(), has_such_option);
}

Result<void> require_whole_outputs(const pb::Command& command, const ClassifiedTrace& classified) {
  std::set<std::string> paths;
  for (const std::string& output : command.step().outputs()) paths.insert(path_for_daemon(command, output));
  for (const ClassifiedTrace::Output& output : classified.outputs) paths.insert(output.path);
  const auto truncated = std::ranges::find_if(paths, is_truncated);
  if (truncated == paths.end()) return ok();
  return Uncacheable{Reason::IncompleteOutput, std::string(base_name(*truncated)) + " is cut short"};
}

// What a hit saves.
void add_work(const pb::Report& report, const std::vector<pb::Entry>& steps, pb::Outputs& outputs) {
  if (report.has_cut_off_us()) {
    outputs.set_compile_us(report.cut_off_us());
  } else {
    outputs.set_compile_us(
        traits_of(report.command()).is_extra ? 0 : report.compile_us() + report.resumed_after_us());
    for (std::string& tool : tools_of(report)) outputs.add_steps(std::move(tool));
    for (std::string& name : architectures_of(report.command())) outputs.add_architectures(std::move(name));
  }
  for (const pb::Entry& part : steps) {
    for (const std::string& tool : part.outputs().steps()) {
      if (!traits_of(report.command(), tool).is_extra) outputs.add_steps(tool);
    }
    outputs.mutable_architectures()->MergeFrom(part.outputs().architectures());
  }
}

}  // namespace

Result<pb::Entry> ResultRecorder::make_entry(const pb::Report& report, const ParsedCommand& parsed,
                                             pb::Stored& stored) {
  if (const auto done = parsed.driver.check_outputs(parsed); !done) return done.why();
  Result<std::optional<pb::Trace>> trace = readers_.of(report.trace().observer()).complete(report, parsed);
  if (!trace) return trace.why();
  std::optional<pb::Report> completed;
  if (std::optional<pb::Trace>& accesses = *trace)
    *completed.emplace(report).mutable_trace() = std::move(*accesses);
  const pb::Report& traced = completed ? *completed : report;

  const Result<ClassifiedTrace> classified = review_trace(traced, parsed.invocation);
  if (!classified) return classified.why();
  const Result<std::vector<pb::Entry>> steps = entries_of_steps(report);
  if (!steps) return steps.why();
  if (const auto done = require_whole_outputs(parsed.command, *classified); !done) return done.why();
  Result<pb::Inputs> inputs = inputs_.record(traced, parsed.invocation, *classified, *steps);
  if (!inputs) return inputs.why();

  pb::Entry entry;
  *entry.mutable_inputs() = std::move(*inputs);
  add_work(report, *steps, *entry.mutable_outputs());
  const Result<bool> is_tied = add_outputs(traced, parsed, *classified, *entry.mutable_outputs());
  if (!is_tied) return is_tied.why();
  if (*is_tied) *entry.mutable_inputs()->mutable_roots() = parsed.command.roots();
  for (const ClassifiedTrace::Output& output : classified->outputs) stored.add_outputs(output.path);
  return entry;
}

Result<bool> ResultRecorder::add_outputs(const pb::Report& report, const ParsedCommand& parsed,
                                         const ClassifiedTrace& classified, pb::Outputs& outputs) {
  const pb::Command& command = parsed.command;
  const pb::Step& step = command.step();
  const PathMap path_map(command.roots());
  bool is_tied =
      !path_map.empty() && (hides_paths(report, parsed.invocation) || parsed.driver.ties_to_checkout(report));
  for (pb::Text& text : *outputs.mutable_text() = report.text()) {
    text.set_bytes(path_map.to_portable(
        names_input(parsed) ? replace_all(text.bytes(), step.inputs(0), kInputMark) : text.bytes()));
    is_tied |= holds_root(text.bytes(), path_map);
  }

  Strings planned;
  for (const std::string& output : step.outputs()) {
    pb::OutputFile& file = *outputs.add_files();
    file.set_step_output(planned.size());
    planned.push_back(path_for_daemon(command, output));
    if (!stat_file(planned.back())) return Uncacheable{Reason::MissingOutput, output};
    is_tied |= add_file(report, parsed, {planned.back(), parsed.traits.is_cuda_tool}, true, file);
  }
  const std::string primary = absolute_path(command.directory(), parsed.invocation.output);
  for (const ClassifiedTrace::Output& output : classified.outputs) {
    if (contains(planned, output.path)) continue;
    pb::OutputFile& file = *outputs.add_files();
    file.set_path(path_map.to_portable(output.path));
    is_tied |= add_file(report, parsed, output, output.path == primary, file);
  }

  if (!path_map.empty() && parsed.traits.hides_input_paths) {
    for (const std::string& input : step.inputs())
      is_tied |= output_may_hold_root(path_for_daemon(command, input), path_map);
    is_tied |= step.directory().empty();
  }
  return is_tied;
}

Result<std::vector<pb::Entry>> ResultRecorder::entries_of_steps(const pb::Report& report) const {
  std::vector<pb::Entry> entries;
  for (const std::string& id : report.step_entries()) {
    if (id.empty() || !store_.read_entry(Digest::from_raw(id), entries.emplace_back()))
      return Uncacheable{Reason::StepNotStored};
  }
  return entries;
}

bool ResultRecorder::add_file(const pb::Report& report, const ParsedCommand& parsed,
                              const ClassifiedTrace::Output& output, bool is_primary, pb::OutputFile& file) {
  const PathMap path_map(parsed.command.roots());
  file.set_keeps_mode(output.keeps_mode);
  if (!path_map.empty() && !is_primary && is_depfile(output.path)) {
    const std::string text = path_map.escaped_for_make().to_portable(read_file(output.path, size_t{1} << 30));
    file.set_is_depfile(true);
    file.set_digest(store_.put_bytes(text).raw());
    return holds_root(text, path_map.escaped_for_make());
  }
  file.set_digest(store_file(report, output.path).raw());
  return !path_map.empty() && !parsed.traits.passes_paths_on && output_may_hold_root(output.path, path_map);
}

Digest ResultRecorder::store_file(const pb::Report& report, const std::string& path) {
  const auto fetched = std::ranges::find(report.fetched_outputs(), path, &pb::OutputFile::path);
  if (fetched != report.fetched_outputs().end()) {
    const Digest digest = Digest::from_raw(fetched->digest());
    if (store_.keep_blob(digest)) return digest;
  }
  return store_.put_file(path);
}

void localise(pb::Outputs& outputs, const ParsedCommand& parsed) {
  const pb::Command& command = parsed.command;
  const PathMap path_map(command.roots());
  for (pb::OutputFile& file : *outputs.mutable_files()) {
    file.set_path(file.has_step_output() ? path_for_daemon(command, command.step().outputs().at(
                                                                        static_cast<int>(file.step_output())))
                                         : path_map.to_local(file.path()));
  }
  for (pb::Text& text : *outputs.mutable_text()) {
    text.set_bytes(path_map.to_local(names_input(parsed)
                                         ? replace_all(text.bytes(), kInputMark, command.step().inputs(0))
                                         : text.bytes()));
  }
}

}  // namespace kiln
