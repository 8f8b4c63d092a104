#include "daemon/server/daemon_view.h"

#include <nlohmann/json.hpp>

#include <map>

#include "common/base/text.h"
#include "common/os/files.h"
#include "daemon/compilers/tools/tools.h"
#include "daemon/report/statistics.h"

namespace kiln {
namespace {

using Json = nlohmann::json;
using Event = pb::Event;

constexpr size_t kMaxBars = 1500;
constexpr size_t kMaxRows = 8;
constexpr size_t kMaxLongRows = 64;
constexpr int64_t kPeriods = 40;
constexpr int64_t kMillisecondNs = 1'000'000;

// The end of a path says the most.
std::string clipped(std::string_view text, size_t size = 300) {
  return text.size() <= size ? std::string(text) : "..." + std::string(text.substr(text.size() - size));
}

std::string short_name(std::string_view path) { return clipped(base_name(path), 60); }
std::string text_of(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }
bool is_hit(const Event& event) {
  return event.outcome() == Event::HIT || event.outcome() == Event::SHARED_HIT;
}
int64_t length_of(const Event& event) { return std::max<int64_t>(event.ended_ns() - event.started_ns(), 0); }
std::string step_of(const Event& event) {
  return short_name(event.step().empty() ? event.compiler() : event.step());
}

std::string architecture_of(const Event& event) {
  return event.architectures_size() == 1 ? short_name(event.architectures(0)) : "";
}

struct Cost {
  uint64_t count = 0;
  uint64_t us = 0;
  int lanes = 0;

  void add(uint64_t more_us) {
    ++count;
    us += more_us;
  }
};
using Costs = std::map<std::string, Cost>;

Json costliest(const Costs& costs, size_t limit) {
  std::multimap<uint64_t, const Costs::value_type*, std::greater<>> order;
  for (const auto& cost : costs) order.emplace(cost.second.us, &cost);
  Json rows = Json::array();
  for (const auto& [us, cost] : order) {
    if (rows.size() == limit) break;
    Json& row = rows.emplace_back();
    row["name"] = clipped(cost->first);
    row["count"] = cost->second.count;
    row["ms"] = us / 1000;
    if (cost->second.lanes != 0) row["lanes"] = cost->second.lanes;
  }
  return rows;
}

void add_costs(const Events& events, Json& view) {
  Costs files;
  Costs headers;
  for (const Event& event : without_reused_work(events)) {
    if (!is_command(event) || !is_miss(event)) continue;
    files[event.source()].add(event.work_us());
    // Beside another flag, tool or place, headers differ that nobody has changed.
    const std::string first = event.changes().empty() ? "" : event.changes(0).kind();
    if (first != "source" && !first.ends_with("header")) continue;
    for (const pb::Change& change : event.changes()) {
      if (change.kind().ends_with("header")) headers[change.name()].add(event.work_us());
    }
  }
  view["files"] = costliest(files, kMaxRows);
  view["headers"] = costliest(headers, kMaxRows);
}

// Each period is its start, its hits and its misses.
Json history_of(const Events& events) {
  const auto counts = [](const Event& event) {
    return is_command(event) && (is_hit(event) || is_miss(event));
  };
  int64_t first = INT64_MAX;
  int64_t last = 0;
  for (const Event& event : events) {
    if (!counts(event)) continue;
    first = std::min(first, event.ended_ns());
    last = std::max(last, event.ended_ns());
  }
  if (first > last) return Json::array();
  const int64_t period = (last - first) / kPeriods + 1;
  std::vector<std::array<int64_t, 3>> periods((last - first) / period + 1);
  for (size_t at = 0; at < periods.size(); ++at)
    periods[at][0] = (first + static_cast<int64_t>(at) * period) / kMillisecondNs;
  for (const Event& event : events) {
    if (counts(event)) ++periods[(event.ended_ns() - first) / period][is_hit(event) ? 1 : 2];
  }
  return periods;
}

void add_timeline(const Events& build, Json& view) {
  std::vector<Bar> bars = timeline(build);
  Costs places;
  Costs steps;
  const int64_t start = bars.empty() ? 0 : bars.front().event->started_ns();
  int64_t end = start;
  for (const Bar& bar : bars) {
    const Event& event = *bar.event;
    end = std::max(end, event.ended_ns());
    if (is_hit(event)) continue;
    Cost& place = places[bar.place];
    place.add(length_of(event) / 1000);
    place.lanes = std::max(place.lanes, bar.lane + 1);
    steps[step_of(event) + '\n' + architecture_of(event)].add(length_of(event) / 1000);
  }
  view["start"] = start / kMillisecondNs;
  view["end"] = end / kMillisecondNs;
  view["places"] = costliest(places, kMaxLongRows);
  view["steps"] = costliest(steps, kMaxRows);
  view["omitted"] = bars.size() - std::min(bars.size(), kMaxBars);
  if (bars.size() > kMaxBars) {
    std::ranges::nth_element(bars, bars.begin() + kMaxBars, std::greater(),
                             [](const Bar& bar) { return length_of(*bar.event); });
    bars.resize(kMaxBars);
  }
  Json& rows = view["bars"] = Json::array();
  for (const Bar& bar : bars) {
    Json& row = rows.emplace_back();
    row["place"] = clipped(bar.place, 60);
    row["lane"] = bar.lane;
    row["start"] = bar.event->started_ns() / kMillisecondNs;
    row["ms"] = length_of(*bar.event) / kMillisecondNs;
    row["step"] = step_of(*bar.event);
    row["architecture"] = architecture_of(*bar.event);
    row["outcome"] = outcome_name(*bar.event);
    row["name"] = bar.command == nullptr ? "" : short_name(bar.command->source());
  }
}

void add_outcomes(const Events& build, Json& view) {
  std::map<std::string, uint64_t> counts;
  int64_t saved_us = 0;
  Json& failures = view["failures"] = Json::array();
  for (auto event = build.rbegin(); event != build.rend(); ++event) {
    saved_us += saved_us_of(*event);
    if (!is_command(*event)) continue;
    ++counts[is_hit(*event) ? "hit" : is_miss(*event) ? "miss" : outcome_name(*event)];
    if (event->outcome() != Event::FAILED || failures.size() == kMaxRows) continue;
    failures.push_back({{"name", clipped(event->source())}, {"message", event->message().substr(0, 2000)}});
  }
  if (saved_us > 0) counts["saved_us"] = saved_us;
  view["counts"] = counts;
}

Json causes_of(const Events& build) {
  Json rows = Json::array();
  const Events done = without_reused_work(build);
  for (const Cause& cause : causes(done)) {
    if (rows.size() == kMaxRows) break;
    Json& row = rows.emplace_back();
    row["kind"] = cause.kind;
    row["name"] = clipped(cause.name);
    row["is_bypass"] = cause.is_bypass;
    row["count"] = cause.commands.size();
    row["ms"] = cause.work_us / 1000;
    row["remedy"] = remedy_for(cause.kind);
  }
  return rows;
}

}  // namespace

std::string journal_view(Events events) {
  Json view;
  add_costs(events, view);
  view["history"] = history_of(events);
  const Events build = last_build(std::move(events));
  add_timeline(build, view);
  add_outcomes(build, view);
  view["causes"] = causes_of(build);
  return text_of(view);
}

std::string daemon_view(const pb::Statistics& statistics, const Events& running, const std::string& journal) {
  Json view;
  view["role"] = "daemon";
  view["now"] = wall_clock_ns() / kMillisecondNs;
  view["hits"] = statistics.counters().hit();
  view["misses"] = statistics.counters().miss();
  view["saved_us"] = net_saved_us(statistics.counters());
  view["size"] = statistics.totals().size();

  std::map<int64_t, std::string_view> sources;
  std::map<int64_t, size_t> steps;
  for (const Event& event : running) {
    if (event.step().empty()) {
      sources[event.compile()] = event.source();
    } else {
      ++steps[event.compile()];
    }
  }
  for (const auto& [tool, colour] : kToolColours) view["colours"][std::string(tool)] = colour;
  view["running_count"] = sources.size();
  Json& rows = view["running"] = Json::array();
  Json& load = view["load"] = Json::object();
  for (const Event& event : running) {
    if (event.step().empty() && steps.contains(event.compile())) continue;
    const std::string place = event.worker().empty() ? "local" : clipped(event.worker());
    load[place] = load.value(place, 0) + 1;
    if (rows.size() == kMaxLongRows) continue;
    Json& row = rows.emplace_back();
    row["name"] = clipped(sources[event.compile()]);
    row["step"] = step_of(event);
    row["architecture"] = architecture_of(event);
    row["place"] = place;
    row["start"] = event.started_ns() / kMillisecondNs;
  }
  return R"({"live":)" + text_of(view) + R"(,"past":)" + journal + '}';
}

}  // namespace kiln
