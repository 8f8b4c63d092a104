#include "daemon/inputs/trace_review.h"

#include <array>
#include <functional>

#include "common/environment.h"
#include "common/file_digest.h"
#include "common/files.h"
#include "common/roots.h"
#include "common/stamp_message.h"
#include "daemon/compilers/side_outputs.h"
#include "daemon/compilers/tools.h"
#include "daemon/inputs/path_kinds.h"

namespace kiln {
namespace {

using Role = ToolTraits::Role;

bool has_role(const pb::Program& program, Role role) {
  const ToolTraits* tool = find_tool(program.executable());
  return tool != nullptr && tool->role == role;
}

bool is_nvidias(const pb::Program& program) {
  const ToolTraits* tool = find_tool(program.executable());
  return tool != nullptr && tool->is_nvidias();
}

class Review {
 public:
  Review(const pb::Report& report, const Invocation& invocation)
      : trace_(report.trace()),
        step_(report.command().step()),
        environment_(report.command().environment()),
        invocation_(invocation),
        directory_(report.command().directory()),
        output_(absolute_path(directory_, invocation.output)),
        source_(absolute_path(directory_, invocation.source)),
        roots_(report.command().roots().begin(), report.command().roots().end()) {
    for (const Invocation::ResponseFile& file : invocation.response_files)
      response_files_.push_back(absolute_path(directory_, file.path));
    for (const std::string_view name : {"TMPDIR", "TMP", "TEMP"})
      temporary_directories_.push_back(absolute_path(directory_, environment_.value_or(name, "/tmp")));
  }

  Result<Footprint> run() && {
    const auto asks_gpu = [](const pb::Program& program) { return has_role(program, Role::GpuQuery); };
    if (!invocation_.targets_this_gpu && std::ranges::any_of(trace_.programs(), asks_gpu))
      return Refusal{Reason::SpecialInput, "the GPU, which no option of the command asks for"};
    for (const pb::Access& access : trace_.accesses()) {
      if (auto refusal = add(access)) return *refusal;
    }
    if (!has_output_ && !is_within(output_, kScratch)) return Refusal{Reason::MissingOutput, output_};
    return std::move(footprint_);
  }

 private:
  template <typename Test>
  bool is_any(const google::protobuf::RepeatedField<uint32_t>& programs, const Test& test) const {
    return std::ranges::any_of(programs, [&](uint32_t index) {
      return index < static_cast<uint32_t>(trace_.programs_size()) &&
             test(trace_.programs(static_cast<int>(index)));
    });
  }

  std::optional<Refusal> add(const pb::Access& access) {
    const std::string& path = access.path();
    const bool is_change = access.written() || access.appended() || access.removed();
    if (is_within(path, kScratch)) {
      const bool is_unplanned = !step_.tool().empty() && access.read() && !contains(step_.inputs(), path);
      return is_unplanned ? std::optional(Refusal{Reason::Untraceable, "a step read " + path}) : std::nullopt;
    }
    if (is_kernel_path(path)) {
      const KernelAccess kind = classify_kernel_access(access);
      footprint_.read_about_processor |= kind == KernelAccess::Processor;
      if (kind != KernelAccess::Other) return {};
      // The recorder can state that a device is absent, and refuses one that is there.
      if (is_change || !is_within(path, "/dev") || is_within(path, "/dev/fd"))
        return Refusal{Reason::SpecialInput, path};
    }
    if (is_change) return add_change(access);
    if (access.unstable()) return Refusal{Reason::EditedDuringCompile, path};
    if (is_incidental(access)) return {};
    if (std::ranges::any_of(response_files_,
                            [&](const std::string& file) { return is_same_path(file, path); }))
      return check_response_file(access);
    if (may_be_time_zone(path, environment_)) return add_clock_reading(access);
    if (is_swept(access)) footprint_.idle_listings.push_back(path);
    footprint_.inputs.push_back(&access);
    return {};
  }

  // Looks at directories whose outcome reaches no result.
  bool is_incidental(const pb::Access& access) const {
    const std::string& path = access.path();
    const bool is_directory = first_stamp(access).value_or(Stamp{}).is_directory();
    const auto lies_below = [&](const std::string& other) { return is_within(other, path); };
    // realpath() passes through these on its way to a root or a temporary file.
    if (is_directory && access.only_resolved())
      return std::ranges::any_of(roots_, lies_below) ||
             std::ranges::any_of(temporary_directories_, lies_below);
    // Compilers check that they can write to the temporary directory.
    const bool is_checked = is_directory && contains(temporary_directories_, path) &&
                            !is_any(access.programs(), [](const pb::Program& by) {
                              const ToolTraits* tool = find_tool(by.executable());
                              return tool == nullptr || tool->is_for_scripts();
                            });
    // Tools compare PWD with the working directory, and the key holds the outcome.
    const bool is_compared = path == pwd_ && path != directory_ && !access.read();
    return (is_checked || is_compared) && (!access.listed() || is_swept(access)) &&
           !is_named_by_an_option(path);
  }

  bool is_swept(const pb::Access& access) const {
    return access.listed() && contains(temporary_directories_, access.path()) &&
           !is_any(access.readers(), [](const pb::Program& by) { return !is_nvidias(by); });
  }

  bool is_named_by_an_option(const std::string& path) const {
    return std::ranges::any_of(trace_.programs(), [&](const pb::Program& program) {
      return std::ranges::any_of(program.arguments(),
                                 [&](const std::string& word) { return word.ends_with(path); });
    });
  }

  // The key holds its text, as it is now.
  static std::optional<Refusal> check_response_file(const pb::Access& access) {
    const bool is_unchanged = first_stamp(access) == stamp_of(access.path()) &&
                              (access.digest().empty() ||
                               digest_of_contents(open_for_reading(access.path())).view() == access.digest());
    return is_unchanged ? std::nullopt : std::optional(Refusal{Reason::EditedDuringCompile, access.path()});
  }

  // A preprocessor loads the time zone only when it expands __TIME__, __DATE__ or __TIMESTAMP__.
  std::optional<Refusal> add_clock_reading(const pb::Access& access) {
    const auto has_a_reason = std::not_fn(is_nvidias);
    if (!is_any(access.programs(), has_a_reason) && is_time_zone(access.path(), environment_)) return {};
    footprint_.inputs.push_back(&access);
    const auto is_gcc = [](const pb::Program& by) { return has_role(by, Role::GccFrontEnd); };
    footprint_.gcc_read_the_clock |= is_any(access.programs(), is_gcc);
    // Interpreters load it at every start too. Their scripts' text tells more.
    const bool by_other = is_any(access.programs(), [&](const pb::Program& by) {
      return has_a_reason(by) && !is_gcc(by) && (!by.is_script() || has_role(by, Role::Shell));
    });
    return by_other ? std::optional(Refusal{Reason::TimeMacro}) : std::nullopt;
  }

  std::optional<Refusal> add_change(const pb::Access& access) {
    const std::string& path = access.path();
    if (access.read() || (path == source_ && path != output_))
      return Refusal{Reason::EditedDuringCompile, path};
    const Refusal unexpected{Reason::UnexpectedWrite, path};
    if (access.appended()) {
      // A wrapper's log of its own runs is no result.
      const bool is_log = !access.written() &&
                          !is_any(access.programs(), [](const pb::Program& by) { return !by.is_script(); });
      return is_log ? std::nullopt : std::optional(unexpected);
    }
    if (access.patched() || !access.written()) return unexpected;
    const Sight sight = look_at(path);
    if (sight.is_absent())
      return access.has_stamp() ? std::optional(unexpected) : std::nullopt;  // A temporary file.
    if (!sight.stamp.is_regular()) return Refusal{Reason::SpecialOutput, path};
    if (path != output_ && !is_side_output(base_name(path)) && !may_write(invocation_, directory_, path))
      return unexpected;
    has_output_ |= path == output_;
    footprint_.outputs.push_back({path, is_rewritten_in_place(path, output_)});
    return {};
  }

  // Compilers name these after the output or the source, unless an option names them.
  bool is_side_output(std::string_view name) const {
    const auto names_it = [&](const std::string& argument) { return has_text(argument, name); };
    return name.starts_with(stem_of(output_)) || name.starts_with(stem_of(source_)) ||
           std::ranges::any_of(invocation_.arguments, names_it) ||
           std::ranges::any_of(invocation_.implicit_arguments, names_it);
  }

  const pb::Trace& trace_;
  const pb::Step& step_;
  const Environment environment_;
  const Invocation& invocation_;
  const std::string& directory_;
  std::string output_;
  std::string source_;
  const Strings roots_;
  const std::string_view pwd_ = environment_.value_or("PWD", "");
  Strings response_files_;
  Strings temporary_directories_;
  Footprint footprint_;
  bool has_output_ = false;
};

}  // namespace

Strings tools_in(const pb::Trace& trace) {
  Strings names;
  for (const pb::Program& program : trace.programs()) names.push_back(program.name());
  for (const std::string& path : trace.started_programs()) names.push_back(program_name(path));
  Strings tools;
  for (const std::string& name : names) {
    const ToolTraits* tool = find_tool(name);
    const bool is_stage =
        tool != nullptr && contains(std::array{Role::GccFrontEnd, Role::CudaTool, Role::Ptxas}, tool->role);
    if (is_stage || name == "as" || name == "cl") {
      tools.push_back(name);
    } else if (name.ends_with("-as") || name.starts_with("clang")) {
      tools.emplace_back(name.ends_with("-as") ? "as" : "clang");
    }
  }
  return tools;
}

Result<Footprint> review_trace(const pb::Report& report, const Invocation& invocation) {
  switch (report.trace().gap()) {
    case pb::Trace::NONE:
      break;
    case pb::Trace::UNAVAILABLE:
      return Refusal{Reason::TracingUnavailable};
    case pb::Trace::USED_SOCKET:
      return Refusal{Reason::Untraceable, "the compiler talked to another program"};
    case pb::Trace::BACKGROUND_PROCESS:
      return Refusal{Reason::Untraceable, "the compiler left a process running"};
    case pb::Trace::NO_LISTING:
      return Refusal{Reason::Untraceable, "the compiler gave no usable list of its headers"};
    default:
      return Refusal{Reason::Untraceable, "the compiler reached files in a way that kiln cannot see"};
  }
  if (!report.lost_output().empty()) return Refusal{Reason::IncompleteOutput, report.lost_output()};
  if (report.text_overflowed()) return Refusal{Reason::TooMuchText, "over 16 MiB"};
  return Review(report, invocation).run();
}

}  // namespace kiln
