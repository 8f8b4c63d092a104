#include "daemon/pipeline/last_compiles.h"

#include "daemon/inputs/facts/place.h"

namespace kiln {
namespace {

constexpr size_t kMaxNoted = 50'000;

std::string source_of(const pb::Command& command, const Invocation& invocation) {
  return absolute_path(command.directory(), invocation.source);
}

// One source may be compiled to several objects.
Digest object_key(const pb::Command& command, const Invocation& invocation) {
  return digest_of("last compile of " + source_of(command, invocation) + " to " +
                   absolute_path(command.directory(), invocation.output));
}

template <typename Parts>
std::string text_of_source(const Parts& parts) {
  const auto part = std::ranges::find(parts, "source", &pb::KeyPart::name);
  return part == parts.end() ? "" : part->text();
}

Changes compare(const LastCompiles::Last& last, const pb::Entry& before, const pb::Entry& now,
                const pb::Command& command, const std::string& source) {
  const PathMap path_map(command.roots());
  Changes by_number = changes_between(before, now, source, path_map, path_map);
  if (!last.is_of_this_checkout) blame_other_checkout(by_number);
  if (!last.is_of_this_checkout || std::ranges::equal(last.history.roots(), command.roots()))
    return by_number;
  // Where the roots have been chosen anew, a number means another directory than before.
  const auto flags_in = [](const Changes& changes) {
    return std::ranges::count(changes, "flag", &pb::Change::kind);
  };
  Changes by_path = changes_between(before, now, source, path_map, PathMap(last.history.roots()));
  const bool is_anew = last.history.roots_size() != command.roots_size() ||
                       base_dir_of(before) != base_dir_of(now) || flags_in(by_path) < flags_in(by_number);
  if (is_anew && by_path.empty()) add_change(by_path, "directory", "the roots");
  return is_anew ? by_path : by_number;
}

// Why an entry does not fit this place. That goes first, since no other remedy would give a hit.
void add_misfit(const pb::Place& place, const pb::Command& command, const Key& key, Changes& changes) {
  const Roots roots(command);
  const Result<RootSet> unproven = check_place(place, roots, key.names);
  if (unproven && (*unproven == 0 || !changes.empty())) return;
  const std::string_view kind = (unproven ? depends_on_checkout(place, roots) : unproven.why()).change_kind;
  Changes all;
  add_change(all, kind, kind == "checkout" ? place.cause() : "");
  for (const pb::Change& change : changes)
    add_change(all, change.kind(), change.name(), change.before(), change.after());
  changes = std::move(all);
}

}  // namespace

Digest source_key(const std::string& source, const PathMap& path_map) {
  return digest_of("last compile of " + path_map.to_portable(source));
}

void LastCompiles::note(const pb::Command& command, const Invocation& invocation, const Key& key,
                        const std::string& entry, const std::string& unstored) {
  const Digest state = digest_of(key.digest.raw() + entry + unstored);
  const std::string source = source_of(command, invocation);
  const std::array names = {object_key(command, invocation), source_key(source, PathMap(Strings())),
                            source_key(source, PathMap(command.roots()))};
  const std::lock_guard lock(mutex_);
  if (noted_.size() > kMaxNoted) noted_.clear();
  for (const Digest& name : names) {
    if (std::exchange(noted_[name], state) == state || pending_.size() > kMaxNoted) continue;
    pb::History& last = pending_[name];
    *last.mutable_key_parts() = key.parts;
    *last.mutable_roots() = command.roots();
    last.set_entry(entry);
    last.set_unstored(unstored);
  }
}

void LastCompiles::flush() {
  std::unique_lock lock(mutex_);
  const auto writing = pending_;
  lock.unlock();
  for (const auto& [name, last] : writing) store_.put_history(name, last);
  lock.lock();
  for (const auto& [name, last] : writing) {
    const auto latest = pending_.find(name);
    if (latest != pending_.end() && latest->second.SerializeAsString() == last.SerializeAsString())
      pending_.erase(latest);
  }
}

void LastCompiles::clear() {
  const std::lock_guard lock(mutex_);
  pending_.clear();
  noted_.clear();
}

pb::History LastCompiles::history_of(const Digest& name) {
  std::unique_lock lock(mutex_);
  if (const auto pending = pending_.find(name); pending != pending_.end()) return pending->second;
  lock.unlock();
  return store_.history(name);
}

pb::Entry LastCompiles::entry_of(const pb::History& history) const {
  pb::Entry entry;
  if (history.entry().empty() || !store_.read_entry(Digest::from_raw(history.entry()), entry)) entry.Clear();
  *entry.mutable_key_parts() = history.key_parts();
  return entry;
}

std::optional<pb::Entry> LastCompiles::find(const Digest& name) {
  const pb::History history = history_of(name);
  return history.key_parts().empty() ? std::nullopt : std::optional(entry_of(history));
}

std::vector<LastCompiles::Last> LastCompiles::all_of(const pb::Command& command, const Invocation& invocation,
                                                     const Key& key) {
  const std::string source = source_of(command, invocation);
  std::vector<Last> all;
  const auto add = [&](Last last) {
    const auto is_it = [&](const Last& other) { return other.history.entry() == last.history.entry(); };
    if (!last.history.key_parts().empty() && std::ranges::none_of(all, is_it)) all.push_back(std::move(last));
  };
  add({history_of(object_key(command, invocation)), true});
  add({history_of(source_key(source, PathMap(Strings())))});
  // Many projects have a main.cpp.
  Last anywhere{history_of(source_key(source, PathMap(command.roots()))), false, false};
  if (Roots(command).are_mapped() ||
      text_of_source(anywhere.history.key_parts()) == text_of_source(key.parts))
    add(std::move(anywhere));
  return all;
}

Changes LastCompiles::explain(const pb::Report& report, const Invocation& invocation, const Key& key,
                              const pb::Entry& now) {
  const pb::Command& command = report.command();
  const auto reason = static_cast<Reason>(report.miss().reason());
  const std::vector<Last> all = all_of(command, invocation, key);
  const Last* last = all.empty() ? nullptr : all.data();

  Changes changes;
  const bool is_by_change =
      reason == Reason::NewCommand || reason == Reason::ChangedInput || reason == Reason::ChangedEnvironment;
  if (last != nullptr && reason == Reason::NewCommand && !follows_current_rules(last->history.key_parts())) {
    add_change(changes, "upgrade", "");
    return changes;
  }
  if (last != nullptr && is_by_change) {
    const pb::Entry before = entry_of(last->history);
    changes = compare(*last, before, now, command, source_of(command, invocation));
    const bool is_comparable =
        last->history.roots_size() == command.roots_size() && base_dir_of(before) == base_dir_of(now);
    if (changes.empty() || (is_comparable && !last->is_of_this_checkout))
      add_misfit(before.inputs().place(), command, key, changes);
  }
  if (!changes.empty()) return changes;
  if (last != nullptr && !last->history.unstored().empty() && is_by_change) {
    add_change(changes, "not_stored", last->history.unstored());
  } else if (reason == Reason::NewCommand) {
    add_change(changes, last != nullptr ? "evicted" : "first", "");
  } else if (!report.miss().change_kind().empty()) {
    add_change(changes, report.miss().change_kind(), "");
  } else {
    add_change(changes, name_of(reason), report.miss().detail());
  }
  return changes;
}

}  // namespace kiln
