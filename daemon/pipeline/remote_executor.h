#pragma once

#include "daemon/compilers/driver/driver.h"
#include "daemon/model/caller.h"

namespace kiln {

// Runs commands and steps on workers, for any number of threads. No fault comes through: it becomes a
// Declined reply, and a notice for the user. Both calls wait for the network.
class RemoteExecutor {
 public:
  virtual ~RemoteExecutor() = default;
  // Nothing if it must run here. `expected_us` is 0 if unknown.
  virtual std::optional<pb::RemotePlan> plan(const pb::FarmSettings& farm, const ParsedCommand& parsed,
                                             uint64_t expected_us) = 0;
  // Puts the outputs into the local store. Tells the caller whenever the run becomes late, or ceases to be.
  virtual pb::Reply execute(const pb::ExecuteRequest& request, const ParsedCommand& parsed,
                            const Caller& caller) = 0;
};

inline pb::Reply declined(pb::Declined::Cause cause, const std::string& detail) {
  pb::Reply reply;
  reply.mutable_declined()->set_cause(cause);
  reply.mutable_declined()->set_detail(detail);
  return reply;
}

}  // namespace kiln
