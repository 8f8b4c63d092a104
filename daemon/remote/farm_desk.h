#pragma once

#include <memory>

#include "daemon/model/caller.h"
#include "daemon/model/invocation.h"
#include "daemon/model/reason.h"
#include "daemon/store/store.h"

namespace kiln {

class Dispatcher;
class Farms;
struct FileKnowledge;

// All that the rest of the daemon asks of farms, on any thread. No fault of a farm comes through:
// it becomes a miss or a refusal, and a notice for the user.
class FarmDesk {
 public:
  FarmDesk(Store& store, FileKnowledge& files);
  ~FarmDesk();

  // These five wait for the network.
  // Copies an entry whose inputs hold here into the store.
  bool fetch(const pb::Lookup& lookup, const Invocation& invocation, const Digest& key,
             const std::function<bool(const pb::Inputs&)>& holds_here);
  bool has_mark(const pb::FarmSettings& farm, const Digest& key);
  // The newest that this store does not have.
  std::optional<pb::Entry> find_strangers_entry(const pb::FarmSettings& farm, const Digest& key);
  std::optional<pb::Offer> offer(const pb::Lookup& lookup, const Invocation& invocation,
                                 uint64_t expected_us);
  pb::Reply dispatch(const pb::Dispatch& dispatch, const Result<Invocation>& invocation,
                     const Caller& caller);

  void publish(const pb::Report& report, const std::vector<Digest>& keys, const Digest& id);
  bool is_uploading();
  pb::Reply finish_uploads();
  // Ends every call, and lets no new one start.
  void close();

  void add_notices(const pb::FarmSettings& farm, pb::Reply& reply);
  std::vector<pb::FarmCounters> take_counters();

 private:
  Store& store_;
  std::unique_ptr<Farms> farms_;
  std::unique_ptr<Dispatcher> dispatcher_;
};

}  // namespace kiln
