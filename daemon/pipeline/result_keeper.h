#pragma once

#include "daemon/inputs/inferred_trace.h"
#include "daemon/pipeline/costs.h"
#include "daemon/pipeline/entry_writer.h"
#include "daemon/pipeline/last_compiles.h"
#include "daemon/remote/farm_desk.h"
#include "daemon/report/chronicle.h"

namespace kiln {

// What both halves of the pipeline work with.
struct PipelineParts {
  Store& store;
  Chronicle& chronicle;
  FarmDesk& farm_desk;
  FileKnowledge& files;
  Costs costs{store};
  LastCompiles last_compiles{store};
};

// The name under which Costs knows a whole command.
Digest history_key(const pb::Command& command, const Invocation& invocation);

// Takes the launcher's report of running a command or a step, and stores the result if it may.
class ResultKeeper {
 public:
  explicit ResultKeeper(PipelineParts& parts) : parts_(parts), writer_(parts.store, parts.files) {}

  pb::Reply take_report(const pb::Report& report, const Caller& caller);

 private:
  std::optional<Refusal> store_command(const pb::Report& report, const Caller& caller,
                                       const Invocation& invocation, pb::Event& event, pb::Reply& reply);
  std::optional<Refusal> store_step(const pb::Report& report, const Caller& caller,
                                    const Result<Invocation>& invocation, pb::Stored& stored);
  // Lists the outputs in `stored`, if there is one.
  Result<pb::Entry> make_entry(const pb::Report& report, const Caller& caller, const Invocation& invocation,
                               pb::Stored* stored = nullptr);
  std::optional<bool> store_by_ir(const pb::Report& report, pb::Entry entry);
  Digest put_entry(const pb::Report& report, const Digest& key, const pb::Entry& entry);

  PipelineParts& parts_;
  TraceInference inference_;
  EntryWriter writer_;
};

}  // namespace kiln
