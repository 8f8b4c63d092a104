#pragma once

#include "daemon/inputs/input_checker.h"
#include "daemon/inputs/input_recorder.h"
#include "daemon/report/statistics.h"
#include "daemon/store/store.h"
#include "proto/local.pb.h"

namespace kiln {

// The life of one compile: a lookup and, after a miss, the launcher's report of running it.
class Pipeline {
 public:
  Pipeline(Store& store, Statistics& statistics) : store_(store), statistics_(statistics) {}

  pb::Reply look_up(const pb::Lookup& lookup);
  pb::Reply take_report(const pb::Report& report);

 private:
  pb::Reply bypass(const Refusal& why);
  Result<pb::Outputs> find(const Digest& key, const pb::Lookup& lookup);
  std::optional<Refusal> store(const pb::Report& report, Strings& steps);

  Store& store_;
  Statistics& statistics_;
  FileDigests digests_;
  InputChecker checker_{digests_};
  InputRecorder recorder_{digests_};
};

}  // namespace kiln
