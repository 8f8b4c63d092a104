#include "daemon/compilers/nvcc/nvcc_plan_text.h"

#include "common/base/path_map.h"
#include "common/base/words.h"
#include "common/os/environment.h"

namespace kiln {
namespace {

constexpr std::string_view kTemporary = "tmpxft_";
constexpr size_t kProcessIdLength = 8;

bool is_assignment(std::string_view line) {
  const size_t end = line.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
  return end != 0 && end != std::string_view::npos && line[end] == '=';
}

// The one substitution that nvcc relies on. The value is known, and stands between double quotes.
std::optional<Strings> split_command(std::string_view line, const Strings& assignments) {
  constexpr std::string_view kCicc = "\"$CICC_PATH/cicc\" ";
  if (!line.starts_with(kCicc)) return split_shell_words(line);
  const std::vector<std::string_view> latest_first(assignments.rbegin(), assignments.rend());
  const std::optional<std::string_view> directory = Environment(latest_first).find("CICC_PATH");
  std::optional<Strings> words = split_shell_words(line.substr(kCicc.size()));
  if (!directory || !words) return std::nullopt;
  words->insert(words->begin(), std::string(*directory) + "/cicc");
  return words;
}

}  // namespace

// Goes by the first word that is nothing but the path of a temporary file.
void move_temporaries(PlanText& plan) {
  std::string name;
  for (const Strings& command : plan.commands) {
    for (const std::string& word : command) {
      if (!name.empty() || word.starts_with('-') || !has_text(word, "/") ||
          !base_name(word).starts_with(kTemporary))
        continue;
      plan.temporary_directory = parent_of(word);
      name = base_name(word).substr(0, kTemporary.size() + kProcessIdLength);
    }
  }
  if (name.empty()) return;
  const std::string fixed = std::string(kTemporary) + std::string(kProcessIdLength, '0');
  const std::string old_path = plan.temporary_directory + '/' + name;
  const std::string new_path = join_path(kScratch, fixed);
  for (Strings& command : plan.commands) {
    for (std::string& word : command) word = replace_all(replace_all(word, old_path, new_path), name, fixed);
  }
}

std::string* value_of(Strings& words, std::string_view option) {
  const auto found = std::ranges::find(words, option);
  return found == words.end() || found + 1 == words.end() ? nullptr : &found[1];
}

std::string after_prefix(const Strings& words, std::string_view prefix) {
  const auto found =
      std::ranges::find_if(words, [&](const std::string& word) { return word.starts_with(prefix); });
  return found == words.end() ? "" : found->substr(prefix.size());
}

Result<PlanText> read_plan_text(std::string_view dry_run) {
  PlanText plan;
  if (dry_run.ends_with('\n')) dry_run.remove_suffix(1);
  for (std::string_view line : split(dry_run, '\n')) {
    const Uncacheable unknown{Reason::ShellExpansion, std::string(line.substr(0, 200))};
    if (!line.starts_with(kPlanMark)) {
      // Anywhere else it may be the rest of an argument with a line break.
      const bool is_warning =
          plan.commands.empty() && (plan.assignments.empty() || line.starts_with("nvcc "));
      if (!is_warning) return unknown;
      plan.driver_text.append(line).append("\n");
      continue;
    }
    line.remove_prefix(kPlanMark.size());
    if (line.starts_with(kFilterMark) && !plan.depfile) {
      plan.depfile = line.substr(kFilterMark.size());
      plan.commands_before_depfile = plan.commands.size();
    } else if (is_assignment(line)) {
      if (!plan.commands.empty()) return unknown;
      plan.assignments.emplace_back(line);
    } else {
      std::optional<Strings> words = split_command(line, plan.assignments);
      if (!words || words->empty() || plan.commands.size() == kMaxPlanCommands) return unknown;
      plan.commands.push_back(std::move(*words));
    }
  }
  if (plan.commands.empty()) return Uncacheable{Reason::NoOutput, "an empty plan"};
  move_temporaries(plan);
  return plan;
}

}  // namespace kiln
