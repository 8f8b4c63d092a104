#pragma once

#include "daemon/inputs/input_checker.h"
#include "daemon/pipeline/result_keeper.h"

namespace kiln {

// The life of one compile: a lookup and, after a miss, the launcher's report of running it.
// In between, an nvcc command gets a plan, and each of its steps has a lookup and a report too.
class Pipeline {
 public:
  Pipeline(Store& store, Chronicle& chronicle, FarmDesk& farm_desk, FileKnowledge& files)
      : parts_{store, chronicle, farm_desk, files} {}

  pb::Reply look_up(const pb::Lookup& lookup);
  pb::Reply plan(const pb::PlanRequest& request);
  pb::Reply take_report(const pb::Report& report, const Caller& caller) {
    return keeper_.take_report(report, caller);
  }
  LastCompiles& last_compiles() { return parts_.last_compiles; }

 private:
  pb::Reply look_up_command(const pb::Lookup& lookup);
  pb::Reply look_up_step(const pb::Lookup& lookup);
  bool is_fingerprint_promising(const pb::Lookup& lookup);
  void add_offer(const pb::Lookup& lookup, const Invocation& invocation, const Digest& history,
                 pb::Miss& miss);
  pb::Reply bypass(const pb::Lookup& lookup, const Refusal& why);
  pb::Reply hit_or_miss(const Digest& key, const pb::Lookup& lookup, const Invocation& invocation);
  Result<pb::Hit> find(const Digest& key, const pb::Lookup& lookup);

  PipelineParts parts_;
  InputChecker checker_{parts_.files};
  ResultKeeper keeper_{parts_};
};

}  // namespace kiln
