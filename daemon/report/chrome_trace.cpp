#include "daemon/report/chrome_trace.h"

#include <map>
#include <set>

#include "daemon/report/wording.h"

namespace kiln {

std::string chrome_trace(const std::vector<Bar>& bars) {
  Json events = Json::array();
  std::map<std::string, size_t> places;
  std::set<std::pair<size_t, int>> lanes;
  for (const Bar& bar : bars) {
    const auto [known, is_new] = places.try_emplace(bar.place, places.size() + 1);
    const size_t place = known->second;
    const auto add_name = [&](const char* kind, const std::string& name) {
      events.push_back(
          {{"ph", "M"}, {"name", kind}, {"pid", place}, {"tid", bar.lane + 1}, {"args", {{"name", name}}}});
    };
    if (is_new) add_name("process_name", bar.place);
    if (lanes.emplace(place, bar.lane).second)
      add_name("thread_name", "slot " + std::to_string(bar.lane + 1));

    const pb::Event& event = *bar.event;
    const pb::Event& command = bar.command == nullptr ? pb::Event::default_instance() : *bar.command;
    const std::string tool = event.step().empty() ? event.compiler() : event.step();
    std::string name = std::string(base_name(command.source())) + ' ' + tool;
    if (!event.step().empty() && !event.architectures().empty()) name += ' ' + event.architectures(0);
    const auto microseconds = [&](int64_t time_ns) { return (time_ns - bars[0].event->started_ns()) / 1000; };
    events.push_back(
        {{"ph", "X"},
         {"name", name},
         {"cat", tool},
         {"pid", place},
         {"tid", bar.lane + 1},
         {"ts", microseconds(event.started_ns())},
         {"dur", microseconds(event.ended_ns()) - microseconds(event.started_ns())},
         {"args",
          {{"source", command.source()}, {"output", command.output()}, {"outcome", outcome_name(event)}}}});
  }
  return dump({{"displayTimeUnit", "ms"}, {"traceEvents", events}}, -1) + '\n';
}

}  // namespace kiln
