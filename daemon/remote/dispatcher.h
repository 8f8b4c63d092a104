#pragma once

#include "daemon/inputs/file_knowledge.h"
#include "daemon/model/caller.h"
#include "daemon/model/invocation.h"
#include "daemon/remote/farm.h"
#include "daemon/remote/file_hashes.h"
#include "daemon/remote/tool_needs.h"
#include "daemon/store/store.h"

namespace kiln {

// Says which misses may run on workers, and watches over them while they do. For any number of threads.
class Dispatcher {
 public:
  Dispatcher(Store& store, FileKnowledge& files) : store_(store), files_(files) {}

  // `expected_us` is 0 if unknown.
  std::optional<pb::Offer> offer(Farm& farm, const pb::Command& command, const Invocation& invocation,
                                 uint64_t expected_us);
  // Tells the caller whenever the command becomes late, or ceases to be.
  pb::Reply dispatch(Farm& farm, const pb::Dispatch& dispatch, const Invocation& invocation,
                     const Caller& caller);

 private:
  class Watch;

  Store& store_;
  FileKnowledge& files_;
  FileHashes hashes_{files_.digests};
  ToolNeeds needs_;
  std::mutex mutex_;
  // When a worker was last seen at work on one of our commands, by farm.
  std::map<std::string, std::chrono::steady_clock::time_point> last_at_work_;
};

}  // namespace kiln
