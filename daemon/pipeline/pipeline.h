#pragma once

#include "daemon/inputs/inferred_trace.h"
#include "daemon/inputs/input_checker.h"
#include "daemon/pipeline/costs.h"
#include "daemon/pipeline/entry_writer.h"
#include "daemon/remote/farm_desk.h"
#include "daemon/report/statistics.h"

namespace kiln {

// The life of one compile: a lookup and, after a miss, the launcher's report of running it.
// In between, an nvcc command gets a plan, and each of its steps has a lookup and a report too.
class Pipeline {
 public:
  Pipeline(Store& store, Statistics& statistics, FarmDesk& farm_desk)
      : store_(store), statistics_(statistics), farm_desk_(farm_desk) {}

  pb::Reply look_up(const pb::Lookup& lookup);
  pb::Reply plan(const pb::PlanRequest& request);
  pb::Reply take_report(const pb::Report& report);

 private:
  pb::Reply look_up_command(const pb::Lookup& lookup);
  pb::Reply look_up_step(const pb::Lookup& lookup);
  bool is_fingerprint_promising(const pb::Lookup& lookup);
  void add_offer(const pb::Lookup& lookup, const Invocation& invocation, const Digest& history,
                 pb::Miss& miss);
  pb::Reply bypass(const Refusal& why);
  pb::Reply hit_or_miss(const Digest& key, const pb::Lookup& lookup, const Invocation& invocation);
  Result<pb::Hit> find(const Digest& key, const pb::Lookup& lookup);

  std::optional<Refusal> store_command(const pb::Report& report, pb::Reply& reply);
  // Lists the outputs in `stored`, if there is one.
  Result<pb::Entry> make_entry(const pb::Report& report, const Invocation& invocation, Strings tools,
                               pb::Stored* stored = nullptr);
  std::optional<Refusal> store_step(const pb::Report& report, pb::Stored& stored);
  std::optional<bool> store_by_ir(const pb::Report& report, pb::Entry entry);
  Digest put_entry(const pb::Report& report, const Digest& key, const pb::Entry& entry);

  Store& store_;
  Statistics& statistics_;
  FarmDesk& farm_desk_;
  FileDigests digests_;
  InputChecker checker_{digests_};
  TraceInference inference_;
  EntryWriter writer_{store_, digests_};
  Costs costs_{store_};
};

}  // namespace kiln
