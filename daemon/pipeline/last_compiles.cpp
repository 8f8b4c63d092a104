#include "daemon/pipeline/last_compiles.h"

#include "daemon/model/reason.h"

namespace kiln {
namespace {

constexpr size_t kMaxNoted = 50'000;

std::string source_of(const pb::Command& command, const Invocation& invocation) {
  return absolute_path(command.directory(), invocation.source);
}

// One source may be compiled to several objects.
Digest object_key(const pb::Command& command, const Invocation& invocation) {
  return digest_of(PathMap(command.roots())
                       .to_portable("last compile of " + source_of(command, invocation) + " to " +
                                    absolute_path(command.directory(), invocation.output)));
}

}  // namespace

Digest source_key(const std::string& source, const PathMap& path_map) {
  return digest_of("last compile of " + path_map.to_portable(source));
}

void LastCompiles::note(const pb::Command& command, const Invocation& invocation, const Key& key,
                        const std::string& entry, const std::string& unstored) {
  const Digest state = digest_of(key.digest.raw() + entry + unstored);
  const std::array names = {object_key(command, invocation),
                            source_key(source_of(command, invocation), PathMap(command.roots()))};
  const std::lock_guard lock(mutex_);
  if (noted_.size() > kMaxNoted) noted_.clear();
  for (const Digest& name : names) {
    if (std::exchange(noted_[name], state) == state || pending_.size() > kMaxNoted) continue;
    pb::History& last = pending_[name];
    *last.mutable_key_parts() = key.parts;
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

std::optional<pb::Entry> LastCompiles::find(const Digest& name, std::string* unstored) {
  std::unique_lock lock(mutex_);
  const auto pending = pending_.find(name);
  pb::History last = pending == pending_.end() ? pb::History() : pending->second;
  lock.unlock();
  if (last.key_parts().empty()) last = store_.history(name);
  if (last.key_parts().empty()) return std::nullopt;
  pb::Entry entry;
  if (last.entry().empty() || !store_.read_entry(Digest::from_raw(last.entry()), entry)) entry.Clear();
  *entry.mutable_key_parts() = last.key_parts();
  if (unstored != nullptr) *unstored = last.unstored();
  return entry;
}

Changes LastCompiles::explain(const pb::Report& report, const Invocation& invocation, const pb::Entry& now) {
  const pb::Command& command = report.command();
  const PathMap path_map(command.roots());
  const auto reason = static_cast<Reason>(report.miss().reason());
  const std::string source = source_of(command, invocation);
  std::string unstored;
  std::optional<pb::Entry> before = find(object_key(command, invocation), &unstored);
  if (!before) before = find(source_key(source, path_map), &unstored);

  Changes changes;
  const bool is_by_change =
      reason == Reason::NewCommand || reason == Reason::ChangedInput || reason == Reason::ChangedEnvironment;
  if (before && reason == Reason::NewCommand && !follows_current_rules(before->key_parts())) {
    add_change(changes, "upgrade", "");
    return changes;
  }
  if (before && is_by_change) changes = changes_between(*before, now, source, path_map);
  if (!changes.empty()) return changes;
  if (!unstored.empty() && is_by_change) {
    add_change(changes, "not_stored", unstored);
  } else if (reason == Reason::NewCommand) {
    add_change(changes, before ? "evicted" : "first", "");
  } else if (!report.miss().change_kind().empty()) {
    add_change(changes, report.miss().change_kind(), "");
  } else {
    add_change(changes, name_of(reason), report.miss().detail());
  }
  return changes;
}

}  // namespace kiln
