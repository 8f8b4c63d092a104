#include "daemon/server/inspector.h"

#include "daemon/remote/cache/redaction.h"
#include "daemon/server/store_check.h"

namespace kiln {
namespace {

// People often give only the name.
const pb::Event* last_compile_of(const Events& events, const std::string& file) {
  const pb::Event* by_name = nullptr;
  for (auto event = events.rbegin(); event != events.rend(); ++event) {
    if (!is_command(*event)) continue;
    for (const std::string* path : {&event->source(), &event->output()}) {
      if (is_same_path(*path, file)) return &*event;
      if (by_name == nullptr && is_same_path(base_name(*path), base_name(file))) by_name = &*event;
    }
  }
  return by_name;
}

}  // namespace

Inspector::Inspector(Store& store, EventLog& event_log, SharedCache& shared_cache,
                     LastCompiles& last_compiles)
    : store_(store),
      event_log_(event_log),
      shared_cache_(shared_cache),
      last_compiles_(last_compiles),
      site_({[this] { return statistics(); }, [this] { return event_log_.journal().revision(); },
             [this] { return event_log_.journal().read(); }, [this] { return event_log_.running(); }}) {}

pb::Statistics Inspector::statistics() {
  pb::Statistics statistics;
  *statistics.mutable_counters() = event_log_.counters();
  *statistics.mutable_totals() = store_.totals();
  return statistics;
}

pb::Findings Inspector::inspect(const pb::Inspection& inspection) {
  pb::Findings findings;
  if (inspection.has_explain()) explain(inspection.explain(), findings);
  if (inspection.has_dashboard_port()) findings.set_url(site_.open(inspection.dashboard_port()));
  if (inspection.has_verify())
    *findings.mutable_verified() = check_store(store_, inspection.verify().cursor());
  if (!inspection.has_last_build()) return findings;
  const std::string& name = inspection.last_build().build();
  Events events = event_log_.journal().read();
  for (pb::Event& event : name.empty() ? last_build(std::move(events)) : build_named(std::move(events), name))
    *findings.add_events() = std::move(event);
  return findings;
}

void Inspector::explain(const pb::Inspection::Explain& question, pb::Findings& findings) {
  const Events events = event_log_.journal().read();
  const pb::Event* command = last_compile_of(events, question.file());
  if (command == nullptr) return;
  for (const pb::Event& event : events) {
    if (event.compile() == command->compile() && !event.step().empty() &&
        event.outcome() != pb::Event::UNDELIVERED)
      *findings.add_events() = event;
  }
  *findings.add_events() = *command;
  if (!question.has_farm() || !is_miss(*command)) return;

  const PathMap path_map(command->roots());
  const PathMap no_map(Strings{});
  std::optional<pb::Entry> ours = last_compiles_.find(source_key(command->source(), no_map));
  const Digest name = source_key(command->source(), ours && !base_dir_of(*ours).empty() ? path_map : no_map);
  if (ours && !follows_current_rules(ours->key_parts())) return;
  if (ours) redact_macros(*ours);
  const std::optional<pb::Entry> theirs = ours ? find_strangers_entry(question.farm(), name) : std::nullopt;
  findings.set_has_shared_entry(theirs.has_value());
  if (theirs)
    *findings.mutable_shared_changes() =
        changes_between(*theirs, *ours, command->source(), path_map, path_map);
}

std::optional<pb::Entry> Inspector::find_strangers_entry(const pb::FarmSettings& farm, const Digest& key) {
  std::optional<pb::Entry> found;
  shared_cache_.fetch(farm, key, [&](const pb::Entry& entry) {
    if (found || entry.original().size() != sizeof(Digest) || !follows_current_rules(entry.key_parts()))
      return false;
    pb::Entry ours;
    if (!store_.read_entry(Digest::from_raw(entry.original()), ours) &&
        !store_.read_entry(digest_of(entry.SerializeAsString()), ours))
      found = entry;
    return false;
  });
  return found;
}

}  // namespace kiln
