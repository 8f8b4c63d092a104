#pragma once

#include "daemon/inputs/checkout_ties.h"
#include "daemon/inputs/file_digests.h"
#include "daemon/inputs/header_links.h"
#include "daemon/inputs/source_scan.h"
#include "daemon/inputs/trace_review.h"

namespace kiln {

// Turns what a compile looked at into facts that InputChecker can test later.
class InputRecorder {
 public:
  explicit InputRecorder(FileDigests& digests) : digests_(digests) {}

  // Refuses if anything is no longer as the compiler saw it.
  // The facts of `steps`, which ran or hit apart from the trace, are taken in too.
  Result<pb::Inputs> record(const pb::Report& report, const Footprint& footprint,
                            const std::vector<pb::Entry>& steps);

 private:
  FileDigests& digests_;
  SourceScans scans_;
  HeaderLinks header_links_;
  RootMentions root_mentions_;
};

}  // namespace kiln
