#pragma once

#include "daemon/inputs/file_knowledge.h"
#include "daemon/model/invocation.h"
#include "daemon/remote/action_builder.h"
#include "daemon/remote/execution.h"
#include "daemon/remote/farm.h"
#include "daemon/remote/tool_needs.h"
#include "daemon/store/store.h"

namespace kiln {

// What to pause when no worker has the toolchain.
std::string toolchain_activity(const pb::Offer& offer);

// No fault of the farm: this command is one to run here.
struct StaysHere : std::runtime_error {
  using runtime_error::runtime_error;
};

// Throws StaysHere if the variable is set, and its value may not leave this machine.
void require_sendable(std::string_view variable, const pb::Command& command);

// One command on its way to a worker and back.
struct RemoteRun {
  // A run or a refusal. Faults go to the farm.
  pb::Reply run();

  // These are for run_on_worker(), and throw.
  re::ActionResult execute(ReapiServer& server, const std::function<PackedAction()>& pack);
  // Puts the files of these names into the store, as those of `hit`.
  void fetch_outputs(ReapiServer& server, const re::ActionResult& result, const Strings& names, pb::Hit& hit);
  static pb::Reply failure(const std::string& message);

  const pb::Dispatch& dispatch;
  const Invocation& invocation;
  Farm& farm;
  Store& store;
  FileKnowledge& files;
  FileHashes& hashes;
  ToolNeeds& needs;
  Execution& execution;
};

// Each system has its own way to give a worker what the command would have seen here.
pb::Reply run_on_worker(RemoteRun& run, ReapiServer& server);

}  // namespace kiln
