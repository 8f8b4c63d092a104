#include "daemon/inputs/review/unseen_inputs.h"

#include "daemon/compilers/tools/tools.h"

namespace kiln {
namespace {

using Format = FileKind::Format;
using Role = ToolTraits::Role;
using Time = UnseenInputs::Time;
using Programs = google::protobuf::RepeatedField<uint32_t>;

// gcc's driver replaces native, also its own default, by what the processor reports.
bool names_this_processor(const std::string& argument) {
  return (argument.starts_with("-m") && has_text(argument, "=native")) ||
         has_text(argument, "l1-cache-size=");
}

class Search {
 public:
  Search(const pb::Trace& trace, const std::vector<TracedFile>& files, FileKnowledge& knowledge)
      : trace_(trace), files_(files), knowledge_(knowledge) {
    for (const pb::Program& program : trace.programs()) tools_.push_back(identify(program));
  }

  UnseenInputs run(const std::string& source, const Strings& option_texts) && {
    for (int index = 0; index < trace_.programs_size(); ++index)
      add_program(trace_.programs(index), tools_[index]);
    for (const std::string& text : option_texts) found_.sources.merge(scan_source(text, Language::Other));
    for (const TracedFile& file : files_) {
      if (file.access->read()) add_contents(file);
    }
    for (const TracedFile& file : files_) add_time(file, source);
    found_.asks_processor |= found_.sources.targets_native || scripts_.targets_native;
    found_.script_reads_clock = scripts_.calls_clock_in_script;
    return std::move(found_);
  }

 private:
  // Null for a stranger, whatever name it has.
  const ToolTraits* identify(const pb::Program& program) {
    const auto executable = std::ranges::find(files_, program.executable(),
                                              [](const TracedFile& traced) { return traced.file.path; });
    const bool is_impostor =
        executable != files_.end() && !knowledge_.kinds.of(executable->file).is_toolchain;
    return is_impostor ? nullptr : find_tool(program.executable());
  }

  template <typename Test>
  bool is_any(const Programs& programs, const Test& test) const {
    return std::ranges::any_of(programs,
                               [&](uint32_t index) { return index < tools_.size() && test(tools_[index]); });
  }

  bool is_any(const Programs& programs, Role role) const {
    return is_any(programs, [&](const ToolTraits* tool) { return tool != nullptr && tool->role == role; });
  }

  bool is_preprocessed(const TracedFile& traced) const {
    return is_any(traced.access->readers(),
                  [](const ToolTraits* tool) { return tool != nullptr && tool->preprocesses(); });
  }

  void add_program(const pb::Program& program, const ToolTraits* tool) {
    found_.wrappers += tool == nullptr || program.is_script() ? 1 : 0;
    // The known ones ask only for the kernel's version or for a prompt.
    found_.asks_host |= tool == nullptr && program.asked_for_host();
    for (const std::string& argument : program.arguments()) {
      found_.asks_processor |= names_this_processor(argument);
      found_.sources.merge(scan_source(argument.starts_with("-D") ? "#define " + argument : argument));
    }
  }

  void add_contents(const TracedFile& traced) {
    const FileKind kind = knowledge_.kinds.of(traced.file);
    found_.asks_processor |= kind.may_ask_processor;
    found_.uses_gcc_pch |= kind.format == Format::GccPch;
    found_.uses_clang_pch |= kind.format == Format::ClangPch;
    if (kind.format == Format::ClangPch && kind.has_input_times) clang_headers_.push_back(traced.file);
    if (kind.format == Format::Program) found_.variable_readers.push_back(traced.file);
    if (kind.format != Format::Text && kind.format != Format::OtherBinary) return;

    const Programs& readers = traced.access->readers();
    const bool is_text = kind.format == Format::Text;
    const bool by_script =
        is_any(readers, [](const ToolTraits* tool) { return tool == nullptr || tool->is_for_scripts(); });
    const bool by_driver = is_any(readers, Role::GnuDriver);
    const bool is_scanned = is_preprocessed(traced) || (is_text && (by_script || by_driver));
    const Language language = is_preprocessed(traced) ? Language::C : Language::Other;
    SourceScan scan =
        is_scanned ? knowledge_.scans.of(traced.file.path, traced.file.contents, language) : SourceScan();
    // A preprocessor also reads the loader's cache and the locale, whose bytes hold any two letters by
    // chance.
    if (!is_text) scan.dependency = {};
    (by_script && !is_preprocessed(traced) ? scripts_ : found_.sources).merge(scan);
    // nvcc reads its profile, which can name any variable.
    if (by_script || (by_driver && scan.has_getenv_spec) || (is_text && is_any(readers, Role::Nvcc)))
      found_.variable_readers.push_back(traced.file);
  }

  void add_time(const TracedFile& traced, const std::string& source) {
    if (decides_by_time(traced, source)) {
      found_.times[traced.file.path] = Time::Decisive;
    } else if (is_any(traced.access->inspectors(), Role::CudaAssembler) &&
               !is_any(traced.access->readers(), Role::CudaAssembler)) {
      found_.times.try_emplace(traced.file.path, Time::Recorded);  // For line information.
    }
  }

  bool decides_by_time(const TracedFile& traced, const std::string& source) {
    const pb::Access& access = *traced.access;
    // A search of PATH looks at programs, for their mode.
    const bool by_stranger =
        is_any(access.inspectors(), [](const ToolTraits* tool) { return tool == nullptr; });
    if (by_stranger && !traced.is_executable) return true;
    if (scripts_.compares_times_in_shell && is_any(access.inspectors(), Role::Shell)) return true;
    if (is_preprocessed(traced) && found_.sources.may_compare_times())
      return knowledge_.kinds.of(traced.file).format != Format::Program;
    // clang refuses a precompiled header once a file in it has another mtime.
    if (clang_headers_.empty() || !is_any(access.programs(), Role::Clang) ||
        knowledge_.kinds.of(traced.file).format != Format::Text)
      return false;
    return (is_any(access.inspectors(), Role::Clang) && access.path() != source) ||
           std::ranges::any_of(clang_headers_, [&](const HashedFile& header) {
             return knowledge_.kinds.is_named_in(header, base_name(access.path()));
           });
  }

  const pb::Trace& trace_;
  const std::vector<TracedFile>& files_;
  FileKnowledge& knowledge_;
  std::vector<const ToolTraits*> tools_;  // For each program.
  std::vector<HashedFile> clang_headers_;
  SourceScan scripts_;
  UnseenInputs found_;
};

}  // namespace

UnseenInputs find_unseen_inputs(const pb::Trace& trace, const std::vector<TracedFile>& files,
                                const std::string& source, const Strings& option_texts,
                                FileKnowledge& knowledge) {
  return Search(trace, files, knowledge).run(source, option_texts);
}

Strings option_texts_of(const Invocation& invocation, const Environment& environment) {
  Strings texts;
  for (const Invocation::ResponseFile& file : invocation.response_files) texts.push_back(file.text);
  // An edit like s/generic/native/ needs no option's name.
  texts.push_back(replace_all(environment.value_or("CCC_OVERRIDE_OPTIONS", ""), "native", " -march=native"));
  return texts;
}

}  // namespace kiln
