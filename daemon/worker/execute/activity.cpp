#include "daemon/worker/execute/activity.h"

#include <set>

#include "common/os/files.h"
#include "daemon/compilers/tools/tools.h"

namespace kiln {
namespace {

constexpr size_t kRecentActions = 1000;
constexpr size_t kMinutes = 60;
constexpr int64_t kMinuteNs = 60 * kSecondNs;

std::string tool_of(const Strings& arguments) {
  // kiln's steps start through a launcher.
  for (size_t at = 0; at < std::min<size_t>(arguments.size(), 2); ++at) {
    if (const std::string_view label = tool_label(arguments[at]); !label.empty()) return std::string(label);
  }
  return "other";
}

std::string architecture_of(const Strings& arguments) {
  for (std::string_view word : arguments) {
    if (word.starts_with("-arch=")) word.remove_prefix(6);
    if (word.size() < 16 && (word.starts_with("sm_") || word.starts_with("compute_")))
      return std::string(word);
  }
  return "";
}

}  // namespace

Activity::Entry::Entry(Activity& activity, std::string name, const Strings& arguments) : activity_(activity) {
  Action action{std::move(name), tool_of(arguments), "", wall_clock_ns()};
  if (contains(kDevicePasses, action.tool)) action.architecture = architecture_of(arguments);
  const std::lock_guard lock(activity.mutex_);
  action_ = activity.record_.open.insert(activity.record_.open.end(), std::move(action));
}

Activity::Entry::~Entry() {
  stop();
  const std::lock_guard lock(activity_.mutex_);
  ++activity_.record_.tools[action_->tool].outcomes[outcome];
  activity_.record_.open.erase(action_);
}

void Activity::Entry::start() {
  const std::lock_guard lock(activity_.mutex_);
  std::set<size_t> taken;
  for (const Action& other : activity_.record_.open) {
    if (other.started_ns != 0) taken.insert(other.lane);
  }
  for (action_->lane = 0; taken.contains(action_->lane);) ++action_->lane;
  action_->started_ns = std::max(wall_clock_ns(), action_->queued_ns);
  activity_.record_.waited_ns += action_->started_ns - action_->queued_ns;
}

void Activity::Entry::stop() {
  const std::lock_guard lock(activity_.mutex_);
  if (action_->started_ns == 0) return;
  Record& record = activity_.record_;
  Action& ended = record.recent.emplace_back(*action_);
  ended.outcome = outcome;
  ended.ended_ns = std::max(wall_clock_ns(), ended.started_ns);
  record.tools[ended.tool].busy_ns += ended.ended_ns - ended.started_ns;
  action_->queued_ns = ended.ended_ns;
  action_->started_ns = 0;
  if (record.recent.size() > kRecentActions) record.recent.pop_front();
}

Activity::Activity() { record_.lookups.start_ns = wall_clock_ns(); }

void Activity::note_lookup(bool is_hit) {
  const int64_t minute = wall_clock_ns() / kMinuteNs * kMinuteNs;
  const std::lock_guard lock(mutex_);
  if (record_.minutes.empty() || record_.minutes.back().start_ns < minute)
    record_.minutes.push_back({minute});
  if (record_.minutes.size() > kMinutes) record_.minutes.pop_front();
  for (Lookups* lookups : {&record_.lookups, &record_.minutes.back()})
    ++(is_hit ? lookups->hits : lookups->misses);
}

Activity::Record Activity::record() const {
  const std::lock_guard lock(mutex_);
  return record_;
}

}  // namespace kiln
