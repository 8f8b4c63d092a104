#pragma once

#include "daemon/model/invocation.h"
#include "daemon/remote/execution.h"
#include "daemon/remote/farm.h"
#include "daemon/remote/packing.h"
#include "daemon/remote/tool_needs.h"
#include "daemon/store/store.h"

namespace kiln {

// What to pause when no worker has the toolchain.
std::string toolchain_activity(const pb::Offer& offer);

// Takes one command to a worker and brings back its outputs, provided that it saw there what it would
// have seen here.
class RemoteRun {
 public:
  struct Means {
    Farm& farm;
    Store& store;
    FileHashes& hashes;
    ToolNeeds& needs;
  };

  RemoteRun(const pb::Dispatch& dispatch, const Invocation& invocation, const Means& means,
            Execution& execution)
      : dispatch_(dispatch), invocation_(invocation), means_(means), execution_(execution) {}

  // A run or a refusal. Faults go to the farm.
  pb::Reply run();

 private:
  pb::Reply run_until_complete(ReapiServer& server);
  void fill_view();
  PackedAction pack();
  re::ActionResult execute(ReapiServer& server, const PackedAction& action);
  void blame_toolchain(ReapiServer& server, const PackedAction& action, const google::rpc::Status& status);
  void review(const pb::WorkResult& work);
  pb::Hit fetch_outputs(ReapiServer& server, const re::ActionResult& result, const pb::WorkResult& work);

  const pb::Dispatch& dispatch_;
  const Invocation& invocation_;
  const Means means_;
  Execution& execution_;
  View view_;
};

}  // namespace kiln
