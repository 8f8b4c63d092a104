#include "daemon/compilers/nvcc/nvcc_cutoff.h"

#include <array>

#include "daemon/compilers/nvcc/nvcc_plan_text.h"

namespace kiln {
namespace {

// Where tests/system/nvcc/test_cutoff.py has shown that equal IR means an equal object.
constexpr std::array kCutoffReleases = {"12.0", "13.0", "13.2"};

constexpr int kFirstMajorWithLinkerOptions = 13;

// The mutation test covers these. Options with two dashes are mostly the front end's.
bool is_proven_for_cutoff(const std::string& word) {
  constexpr std::array kBackEnd = {"-arch",
                                   "-m64",
                                   "-o",
                                   "-olto",
                                   "-tused",
                                   "-w",
                                   "-fmad",
                                   "-ftz",
                                   "-prec_div",
                                   "-prec_sqrt",
                                   "-fast-math",
                                   "-maxreg",
                                   "-kernel-params-are-restrict",
                                   "-extra-device-vectorization",
                                   "-generate-line-info"};
  constexpr std::array kNotFrontEnd = {"--Ofast-compile", "--emit-optix-ir", "--debug_mode", "--partial-link",
                                       "--keep-device-functions"};
  const std::string name = word.substr(0, word.find('='));
  return name.starts_with("--") ? !contains(kNotFrontEnd, name)
                                : !name.starts_with('-') || contains(kBackEnd, name);
}

}  // namespace

bool can_cut_off(std::string_view release, const Invocation& invocation) {
  return contains(kCutoffReleases, release) &&
         std::ranges::none_of(invocation.arguments, [](const std::string& word) {
           return word.starts_with("-Xcicc") || word.starts_with("--cicc-");
         });
}

void add_cutoff(pb::Step& step, int major) {
  Strings words(step.arguments().begin(), step.arguments().end());
  const std::string ptx = step.outputs(0);
  if (step.inputs().empty() || !std::ranges::all_of(words, is_proven_for_cutoff)) return;
  pb::Cutoff cutoff;
  std::string ir;
  std::string lto_ir;
  if (const std::string* planned = value_of(words, "-olto")) {
    ir = lto_ir = *planned;
    const auto option = std::ranges::find(words, "-olto");
    words.erase(option, option + 2);
  } else {
    // Adding -olto would give an IR too, but it changes the PTX. What -keep leaves is named after the input,
    // less two extensions.
    const std::string& input = step.inputs(step.inputs_size() - 1);
    if (!input.ends_with(".cpp1.ii") && !input.ends_with(".shared.ii")) return;
    const std::string stem = input.substr(0, input.rfind('.', input.rfind('.') - 1));
    ir = stem + ".lgenfe.bc";
    lto_ir = stem + ".unused";
    cutoff.add_extra_arguments("-keep");
  }
  if (value_of(words, "-o") == nullptr) return;

  pb::Step& from_ir = *cutoff.mutable_from_ir();
  from_ir.set_tool("cicc");
  from_ir.set_architecture(step.architecture());
  from_ir.set_directory(step.directory());
  from_ir.set_history_key(step.history_key());
  from_ir.add_inputs(ir);
  from_ir.add_outputs(ptx);
  from_ir.add_key_parts(ir == lto_ir ? "from LTO IR" : "from the front end's IR");
  for (const std::string& word : words)
    from_ir.add_key_parts(has_text(word, "tmpxft_") || word == ptx ? "FILE" : word);

  pb::Step& fingerprint = *cutoff.mutable_fingerprint() = step;
  fingerprint.set_tool(std::string(kFingerprintTool));
  fingerprint.clear_history_key();
  fingerprint.clear_outputs();
  fingerprint.add_outputs(ir);
  for (const std::string& output : step.outputs()) {
    if (output != ptx && output != ir) fingerprint.add_outputs(output);
  }
  *value_of(words, "-o") = lto_ir;
  words.emplace_back("-lto");  // Stops it before the optimiser.
  // Sooner still: the linker that follows the front end prints its version and exits.
  if (ir != lto_ir && major >= kFirstMajorWithLinkerOptions)
    words.insert(words.end(), {"--Xlnk", "-version"});
  words.insert(words.end(), cutoff.extra_arguments().begin(), cutoff.extra_arguments().end());
  fingerprint.mutable_arguments()->Assign(words.begin(), words.end());
  *step.mutable_cutoff() = std::move(cutoff);
}

bool is_front_end_text(std::string_view text) {
  return std::ranges::all_of(split(text, '\n'), [](std::string_view line) {
    // As in `a.cu(3): warning #177-D: ...`, perhaps in colour. What belongs to one is indented.
    const bool is_numbered = has_text(line, " #") && has_text(line, "-D");
    return line.empty() || line.starts_with(' ') || is_numbered || has_text(line, "-diag-suppress");
  });
}

}  // namespace kiln
