#pragma once

#include "daemon/inputs/file_digests.h"
#include "daemon/inputs/include_scan.h"
#include "daemon/model/invocation.h"
#include "daemon/model/reason.h"
#include "proto/local.pb.h"

namespace kiln {

// On Windows no compile is traced. This works out the trace from the headers that the compiler listed,
// from its command, and from how its toolchain is laid out.
class TraceInference {
 public:
  using Scans = Memo<std::shared_ptr<const IncludeScan>>;

  // `step_inputs` are where the daemon finds a step's scratch files.
  Result<pb::Trace> infer(const pb::Report& report, const Invocation& invocation, const Strings& step_inputs);

 private:
  Scans scans_{40'000};
};

}  // namespace kiln
