#include "daemon/report/summary.h"

#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>

#include "daemon/model/reason.h"

namespace kiln {
namespace {

using Json = nlohmann::ordered_json;
using Counts = std::vector<std::pair<std::string_view, uint64_t>>;

// The most frequent first.
Counts reasons_at(Stage stage, const pb::Counters& counters) {
  Counts counts;
  for (const auto& [number, count] : counters.reasons()) {
    const auto reason = static_cast<Reason>(number);
    if (stage_of(reason) == stage) counts.emplace_back(name_of(reason), count);
  }
  std::ranges::sort(counts, [](const auto& first, const auto& second) {
    return std::pair(second.second, first.first) < std::pair(first.second, second.first);
  });
  return counts;
}

std::string size_text(uint64_t bytes) {
  auto size = static_cast<double>(bytes);
  for (const char* unit : {"kB", "MB", "GB"}) {
    size /= 1000;
    if (size < 1000) return fmt::format("{:.1f} {}", size, unit);
  }
  return fmt::format("{:.1f} TB", size / 1000);
}

std::string duration_text(uint64_t microseconds) {
  const uint64_t seconds = microseconds / 1'000'000;
  if (seconds < 60) return fmt::format("{:.1f} s", static_cast<double>(microseconds) / 1e6);
  if (seconds < 3600) return fmt::format("{} min {} s", seconds / 60, seconds % 60);
  return fmt::format("{} h {} min", seconds / 3600, seconds / 60 % 60);
}

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

std::string statistics_as_text(const pb::Statistics& statistics, const Settings& settings) {
  const pb::Counters& counters = statistics.counters();
  std::string text;
  const auto add_row = [&](std::string_view label, uint64_t count, std::string_view remark = "") {
    text += fmt::format("{:<26}{:>8}{}\n", label, count, remark);
  };
  const auto add_reasons = [&](Stage stage) {
    for (const auto& [name, count] : reasons_at(stage, counters)) add_row(fmt::format("  {}", name), count);
  };
  const auto cacheable = static_cast<double>(counters.hit() + counters.miss());
  add_row("Hits", counters.hit(),
          cacheable == 0 ? ""
                         : fmt::format("  ({:.1f}%)", 100 * static_cast<double>(counters.hit()) / cacheable));
  add_row("Misses", counters.miss());
  add_reasons(Stage::Miss);
  uint64_t not_stored = 0;
  for (const auto& reason : reasons_at(Stage::NotStored, counters)) not_stored += reason.second;
  if (not_stored != 0) add_row("Misses not stored", not_stored);
  add_reasons(Stage::NotStored);
  add_row("Bypasses", counters.bypass());
  add_reasons(Stage::Bypass);
  add_row("Failed compiles", counters.failed());
  for (const char* tool : {"cicc", "ptxas"}) {
    const auto step = counters.steps().find(tool);
    if (step == counters.steps().end()) continue;
    add_row(fmt::format("Runs of {} saved", tool), step->second.hit(),
            fmt::format("  of {}", step->second.hit() + step->second.local() + step->second.remote()));
  }
  if (counters.has_farm()) {
    uint64_t remote_runs = 0;
    for (const auto& [tool, step] : counters.steps()) remote_runs += step.remote();
    add_row("Hits in the shared cache", counters.farm().hit(),
            fmt::format("  and {} steps", counters.farm().step_hit()));
    add_row("Tools run on workers", remote_runs);
    add_row("Results uploaded", counters.farm().uploaded());
    add_row("Faults of the farm", counters.farm().faults());
    text += fmt::format("\nTraffic     {} sent, {} received", size_text(counters.farm().bytes_sent()),
                        size_text(counters.farm().bytes_received()));
  }
  text += fmt::format("\nTime saved  {}\n", duration_text(counters.saved_us()));
  text += fmt::format("Size        {} {}\n", size_text(statistics.totals().size()),
                      settings.max_size == 0 ? "(no limit)" : "of " + size_text(settings.max_size));
  return text + fmt::format("Directory   {}\n", settings.dir);
}

std::string statistics_as_json(const pb::Statistics& statistics, const Settings& settings) {
  const pb::Counters& counters = statistics.counters();
  Json json;
  json["compiles"] = {{"hit", counters.hit()},
                      {"miss", counters.miss()},
                      {"bypass", counters.bypass()},
                      {"failed", counters.failed()}};
  for (const auto& [name, stage] :
       {std::pair("miss", Stage::Miss), {"not_stored", Stage::NotStored}, {"bypass", Stage::Bypass}}) {
    Json& reasons = json["reasons"][name] = Json::object();
    for (const auto& [reason, count] : reasons_at(stage, counters)) reasons[std::string(reason)] = count;
  }
  // Scripts can count on these two, even before the first CUDA compile.
  std::map<std::string, pb::StepCounters> steps = {{"cicc", {}}, {"ptxas", {}}};
  for (const auto& [tool, step] : counters.steps()) steps[tool] = step;
  for (const auto& [tool, step] : steps)
    json["steps"][tool] = {{"hit", step.hit()}, {"local", step.local()}, {"remote", step.remote()}};
  const pb::FarmCounters& farm = counters.farm();
  json["remote"] = {{"hit", farm.hit()},
                    {"step_hit", farm.step_hit()},
                    {"uploaded", farm.uploaded()},
                    {"bytes_sent", farm.bytes_sent()},
                    {"bytes_received", farm.bytes_received()},
                    {"faults", farm.faults()}};
  json["time_saved_seconds"] = static_cast<double>(counters.saved_us()) / 1e6;
  json["cache"] = {{"directory", settings.dir},
                   {"size_bytes", statistics.totals().size()},
                   {"max_size_bytes", settings.max_size},
                   {"keys", statistics.totals().manifests()}};
  return dump(json, 2) + '\n';
}

std::string settings_as_text(const Settings& settings) {
  std::string text;
  for (const auto& [key, value, origin] : settings.choices) {
    const bool is_bare =
        value == "true" || value == "false" || (key == "idle_timeout" && !value.starts_with('0'));
    const std::string line =
        fmt::format("{} = {}", key, is_bare ? value : dump(key == "dir" ? settings.dir : value, -1));
    text += fmt::format("{:<44} # {}\n", line, origin);
  }
  for (const std::string& file : settings.files) text += fmt::format("# looked for in {}\n", file);
  return text;
}

}  // namespace kiln
