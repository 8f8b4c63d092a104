#pragma once

#include "daemon/inputs/facts/checkout_ties.h"
#include "daemon/inputs/files/file_knowledge.h"
#include "daemon/inputs/review/trace_review.h"

namespace kiln {

// Turns what a compile looked at into facts that InputChecker can test later.
class InputRecorder {
 public:
  explicit InputRecorder(FileKnowledge& knowledge) : knowledge_(knowledge) {}

  // Refuses if anything is no longer as the compiler saw it.
  // The facts of `steps`, which ran or hit apart from the trace, are taken in too.
  Result<pb::Inputs> record(const pb::Report& report, const Invocation& invocation,
                            const ClassifiedTrace& classified, const std::vector<pb::Entry>& steps);

 private:
  FileKnowledge& knowledge_;
  RootMentions root_mentions_;
};

}  // namespace kiln
