#include "daemon/inputs/trace_review.h"

#include <array>

#include "common/environment.h"
#include "common/files.h"
#include "common/roots.h"
#include "common/stamp_message.h"
#include "daemon/compilers/side_outputs.h"
#include "daemon/inputs/path_kinds.h"

namespace kiln {
namespace {

constexpr std::array kGccFrontEnds = {"cc1", "cc1plus", "cc1obj", "cc1objplus"};
// They load the time zone at every start, and get their input with macros already expanded.
constexpr std::array kCudaTools = {"cudafe++", "cicc", "ptxas", "fatbinary", "nvlink"};

// Leads to a file or a stream of the caller's, by a way that the daemon cannot follow.
bool is_kernel_alias(std::string_view path) {
  return path == "/dev/stdin" || has_text(path, "/fd/") || has_text(path, "/cwd/") ||
         has_text(path, "/root/");
}

class Review {
 public:
  Review(const pb::Report& report, const Invocation& invocation)
      : trace_(report.trace()),
        step_(report.command().step()),
        invocation_(invocation),
        directory_(report.command().directory()),
        output_(absolute_path(report.command().directory(), invocation.output)),
        source_(absolute_path(report.command().directory(), invocation.source)) {
    for (const Invocation::ResponseFile& file : invocation.response_files) {
      response_files_.push_back(absolute_path(report.command().directory(), file.path));
    }
    const Environment environment(report.command().environment());
    for (const std::string_view name : {"TMPDIR", "TMP", "TEMP", "PWD"}) {
      const std::string_view directory = environment.value_or(name, "/tmp");
      incidental_directories_.push_back(absolute_path(report.command().directory(), directory));
    }
  }

  Result<Footprint> run() && {
    for (const pb::Access& access : trace_.accesses()) {
      if (auto refusal = add(access)) return *refusal;
    }
    if (!has_output_ && !is_within(output_, kScratch)) return Refusal{Reason::MissingOutput, output_};
    return std::move(footprint_);
  }

 private:
  template <typename Test>
  bool by_any(const pb::Access& access, const Test& test) const {
    return std::ranges::any_of(access.programs(), [&](uint32_t index) {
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
      const bool matters = access.read() || is_change || !has_text(path, "/fd/");
      return matters && is_kernel_alias(path) ? std::optional(Refusal{Reason::SpecialInput, path})
                                              : std::nullopt;
    }
    if (has_text(base_name(path), "tmpxft_")) return {};
    if (is_change) return add_change(access);
    if (access.unstable()) return Refusal{Reason::EditedDuringCompile, path};
    if (contains(incidental_directories_, path)) return {};
    if (std::ranges::any_of(response_files_, [&](const std::string& file) {
          return is_same_path(file, path);
        })) {  // The key holds its text.
      return first_stamp(access) == stamp_of(path)
                 ? std::nullopt
                 : std::optional(Refusal{Reason::EditedDuringCompile, path});
    }

    const bool by_gcc =
        by_any(access, [](const pb::Program& by) { return contains(kGccFrontEnds, by.name()); });
    if (is_time_zone(path)) return add_clock_reading(access, by_gcc);
    footprint_.inputs.push_back({&access, by_gcc,
                                 by_any(access, [](const pb::Program& by) { return by.is_script(); }),
                                 by_any(access, [](const pb::Program& by) { return by.name() == "ptxas"; })});
    return {};
  }

  // A preprocessor loads the time zone only when it expands __TIME__, __DATE__ or __TIMESTAMP__.
  std::optional<Refusal> add_clock_reading(const pb::Access& access, bool by_gcc) {
    footprint_.gcc_read_the_clock |= by_gcc;
    const bool by_other = by_any(access, [](const pb::Program& by) {
      return !by.is_script() && by.name() != "nvcc" && !contains(kCudaTools, by.name()) &&
             !contains(kGccFrontEnds, by.name());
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
      const bool is_log =
          !access.written() && !by_any(access, [](const pb::Program& by) { return !by.is_script(); });
      return is_log ? std::nullopt : std::optional(unexpected);
    }
    if (access.patched() || !access.written()) return unexpected;
    const std::optional<Stamp> stamp = stamp_of(path);
    if (!stamp) return access.has_stamp() ? std::optional(unexpected) : std::nullopt;  // A temporary file.
    if (!stamp->is_regular()) return Refusal{Reason::SpecialOutput, path};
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
  Strings response_files_;
  const Invocation& invocation_;
  const std::string& directory_;
  std::string output_;
  std::string source_;
  Strings incidental_directories_;  // Checked or listed, but without effect on the result.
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
    if (contains(kGccFrontEnds, name) || contains(kCudaTools, name) || name == "as" || name == "cl") {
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
  if (report.text_overflowed()) return Refusal{Reason::TooMuchText, "over 16 MiB"};
  return Review(report, invocation).run();
}

}  // namespace kiln
