#include "daemon/report/builds.h"

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "common/base/text.h"
#include "common/os/files.h"
#include "daemon/model/reason.h"

namespace kiln {
namespace {

bool is_outcome(const pb::Event& event) { return event.outcome() <= pb::Event::FAILED; }
bool is_hit(const pb::Event& event) {
  return event.outcome() == pb::Event::HIT || event.outcome() == pb::Event::SHARED_HIT;
}

// For each event, how long nothing was being compiled just before it and all that ended later began.
std::vector<int64_t> pauses_before(const Events& events) {
  std::vector<int64_t> pauses(events.size());
  int64_t later_start = INT64_MAX;
  size_t later = events.size();
  for (size_t index = events.size(); index-- > 0;) {
    if (!is_outcome(events[index])) continue;
    if (later != events.size()) pauses[later] = later_start - events[index].ended_ns();
    later_start = std::min(later_start, events[index].compile());
    later = index;
  }
  return pauses;
}

}  // namespace

bool is_command(const pb::Event& event) { return event.step().empty() && is_outcome(event); }

bool is_miss(const pb::Event& event) {
  return event.outcome() == pb::Event::LOCAL || event.outcome() == pb::Event::REMOTE;
}

std::string outcome_name(const pb::Event& event) {
  return lower_case(pb::Event::Outcome_Name(event.outcome()));
}

Events build_named(Events events, const std::string& name) {
  const auto zeroed =
      std::ranges::find(events.rbegin(), events.rend(), pb::Event::ZEROED, &pb::Event::outcome);
  events.erase(events.begin(), zeroed.base());
  std::unordered_set<int64_t> compiles;
  for (const pb::Event& event : events) {
    if (event.build() == name) compiles.insert(event.compile());
  }
  std::erase_if(events, [&](const pb::Event& event) { return !compiles.contains(event.compile()); });
  return events;
}

Events without_reused_work(Events events) {
  std::unordered_map<int64_t, uint64_t> done_us;
  for (const pb::Event& event : events) {
    if (!event.step().empty() && is_outcome(event) && !is_hit(event))
      done_us[event.compile()] += event.work_us();
  }
  for (pb::Event& event : events) {
    if (event.ran_as_steps()) event.set_work_us(done_us[event.compile()]);
  }
  return events;
}

Events last_build(Events events) {
  constexpr int64_t kIdleNs = 120 * kSecondNs;
  const auto last = std::ranges::find_if(events.rbegin(), events.rend(), is_command);
  if (const std::string name = last == events.rend() ? "" : last->build(); !name.empty())
    return build_named(std::move(events), name);
  const std::vector<int64_t> pauses = pauses_before(events);
  std::unordered_map<std::string_view, size_t> made_later;
  size_t start = events.size();
  for (; start > 0 && events[start - 1].outcome() != pb::Event::ZEROED; --start) {
    if (start < events.size() && pauses[start] > kIdleNs) break;
    const pb::Event& event = events[start - 1];
    if (!event.build().empty()) break;
    if (!is_command(event) || event.output().empty()) continue;
    const auto [later, is_first] = made_later.try_emplace(event.output(), start - 1);
    if (is_first || events[later->second].compile() == event.compile()) continue;
    const auto first = pauses.begin();
    const auto longest = std::max_element(first + static_cast<ptrdiff_t>(start),
                                          first + static_cast<ptrdiff_t>(later->second) + 1);
    if (*longest <= 0) continue;  // Two builds at once.
    start = longest - first;
    break;
  }
  events.erase(events.begin(), events.begin() + static_cast<ptrdiff_t>(start));
  return events;
}

std::vector<Bar> timeline(const Events& events) {
  std::unordered_map<int64_t, const pb::Event*> commands;
  for (const pb::Event& event : events) {
    if (is_command(event)) commands[event.compile()] = &event;
  }
  std::vector<Bar> bars;
  for (const pb::Event& event : events) {
    if (!is_outcome(event) || event.ran_as_steps() || event.outcome() == pb::Event::BYPASS) continue;
    const std::string worker = event.worker().empty() ? "a worker" : event.worker();
    bars.push_back({&event, event.step().empty() ? &event : commands[event.compile()],
                    is_hit(event)                          ? "cache"
                    : event.outcome() == pb::Event::REMOTE ? worker
                                                           : "local"});
  }
  std::ranges::sort(bars, {}, [](const Bar& bar) { return std::pair(bar.event->started_ns(), bar.event); });
  std::map<std::string, std::vector<int64_t>> lane_ends;
  for (Bar& bar : bars) {
    std::vector<int64_t>& ends = lane_ends[bar.place];
    bar.lane = static_cast<int>(
        std::ranges::find_if(ends, [&](int64_t end) { return end <= bar.event->started_ns(); }) -
        ends.begin());
    ends.resize(std::max<size_t>(ends.size(), bar.lane + 1));
    ends[bar.lane] = bar.event->ended_ns();
  }
  return bars;
}

std::vector<Cause> causes(const Events& events) {
  std::map<std::pair<std::string, std::string>, Cause> by_name;
  for (const pb::Event& event : events) {
    const bool is_bypass = event.outcome() == pb::Event::BYPASS;
    if (!is_command(event) || !(is_bypass || (is_miss(event) && !event.changes().empty()))) continue;
    const auto reason = static_cast<Reason>(event.reason());
    const std::string kind = is_bypass ? std::string(name_of(reason)) : event.changes(0).kind();
    // Each source has its own name.
    const std::string name = is_bypass ? event.detail() : kind == "source" ? "" : event.changes(0).name();
    Cause& cause = by_name.try_emplace({kind, name}, Cause{kind, name, is_bypass}).first->second;
    cause.work_us += event.work_us();
    cause.commands.push_back(&event);
  }
  std::vector<Cause> sorted;
  sorted.reserve(by_name.size());
  for (auto& [name, cause] : by_name) sorted.push_back(std::move(cause));
  std::ranges::sort(sorted, [](const Cause& first, const Cause& second) {
    return std::tuple(second.work_us, second.commands.size(), first.kind, first.name) <
           std::tuple(first.work_us, first.commands.size(), second.kind, second.name);
  });
  return sorted;
}

}  // namespace kiln
