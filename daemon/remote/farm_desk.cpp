#include "daemon/remote/farm_desk.h"

#include "daemon/model/key.h"
#include "daemon/remote/dispatcher.h"
#include "daemon/remote/entry_review.h"
#include "daemon/remote/farms.h"
#include "daemon/remote/shared_entries.h"

namespace kiln {

FarmDesk::FarmDesk(Store& store, FileKnowledge& files)
    : store_(store),
      farms_(std::make_unique<Farms>(store)),
      dispatcher_(std::make_unique<Dispatcher>(store, files)) {}

FarmDesk::~FarmDesk() = default;

bool FarmDesk::fetch(const pb::Lookup& lookup, const Invocation& invocation, const Digest& key,
                     const std::function<bool(const pb::Inputs&)>& holds_here) {
  return fetch_entry(farms_->find(lookup.farm())->farm, store_, key, [&](const pb::Entry& entry) {
    return is_safe_entry(entry, lookup.command(), invocation) && holds_here(entry.inputs());
  });
}

bool FarmDesk::has_mark(const pb::FarmSettings& farm, const Digest& key) {
  return fetch_entry(farms_->find(farm)->farm, store_, key,
                     [](const pb::Entry& entry) { return entry.ByteSizeLong() == 0; });
}

std::optional<pb::Entry> FarmDesk::find_strangers_entry(const pb::FarmSettings& farm, const Digest& key) {
  std::optional<pb::Entry> found;
  fetch_entry(farms_->find(farm)->farm, store_, key, [&](const pb::Entry& entry) {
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

std::optional<pb::Offer> FarmDesk::offer(const pb::Lookup& lookup, const Invocation& invocation,
                                         uint64_t expected_us) {
  return dispatcher_->offer(farms_->find(lookup.farm())->farm, lookup.command(), invocation, expected_us);
}

pb::Reply FarmDesk::dispatch(const pb::Dispatch& dispatch, const Result<Invocation>& invocation,
                             const Caller& caller) {
  if (invocation)
    return dispatcher_->dispatch(farms_->find(dispatch.farm())->farm, dispatch, *invocation, caller);
  pb::Reply reply;
  reply.mutable_declined();
  reply.set_note(invocation.refusal().text());
  return reply;
}

void FarmDesk::publish(const pb::Report& report, const std::vector<Digest>& keys, const Digest& id) {
  if (!report.farm().read_only()) farms_->find(report.farm())->uploads.add(keys, id);
}

bool FarmDesk::is_uploading() { return farms_->is_uploading(); }

pb::Reply FarmDesk::finish_uploads() {
  pb::Reply reply;
  for (std::string& notice : farms_->finish_uploads()) reply.add_notices(std::move(notice));
  return reply;
}

void FarmDesk::close() { farms_->close(); }

void FarmDesk::add_notices(const pb::FarmSettings& farm, pb::Reply& reply) {
  for (std::string& notice : farms_->find(farm)->farm.take_notices()) reply.add_notices(std::move(notice));
}

std::vector<pb::FarmCounters> FarmDesk::take_counters() { return farms_->take_counters(); }

}  // namespace kiln
