#include "daemon/compilers/nvcc/link_plan.h"

#include "common/base/path_map.h"
#include "daemon/compilers/nvcc/nvcc_plan_text.h"
#include "daemon/compilers/tools/tools.h"

namespace kiln {
namespace {

// It includes its inputs through macros such as -DFATBINFILE="PATH".
bool make_cacheable(Strings& words, pb::Step& step) {
  const std::string* output = value_of(words, "-o");
  if (!is_gnu_compiler(words[0]) || !contains(words, "-c") || output == nullptr ||
      !is_within(*output, kScratch))
    return false;
  step.set_tool("host");
  step.add_outputs(*output);
  for (const std::string& word : words) {
    const size_t start = word.find('"' + std::string(kScratch));
    if (start != std::string::npos) step.add_inputs(word.substr(start + 1, word.size() - start - 2));
  }
  // A debugger would take kScratch for a descriptor of its own.
  if (contains(words, "-g")) words.push_back("-fdebug-prefix-map=" + std::string(kScratch) + "=/tmp");
  step.mutable_key_parts()->Add(words.begin(), words.end());
  return true;
}

}  // namespace

Result<pb::Plan> plan_link(std::string_view dry_run) {
  Result<PlanText> text = read_plan_text(dry_run);
  if (!text) return text.why();
  pb::Plan plan;
  for (Strings& words : text->commands) {
    if (words[0] == "rm") continue;
    if (program_name(words[0]) != "nvlink" && program_name(words[0]) != "fatbinary" &&
        !is_gnu_compiler(words[0]))
      return Uncacheable{Reason::UnknownOption, words[0]};
    pb::Step& step = *plan.add_steps();
    step.set_tool("link");
    step.set_label("the link");
    step.set_always_runs(!make_cacheable(words, step));
    step.mutable_arguments()->Add(words.begin(), words.end());
    if (plan.steps_size() > 1) step.add_after(plan.steps_size() - 2);
  }
  plan.mutable_assignments()->Add(text->assignments.begin(), text->assignments.end());
  plan.set_driver_text(text->driver_text);
  plan.set_temporary_directory(text->temporary_directory);
  return plan;
}

}  // namespace kiln
