#pragma once

#include "daemon/inputs/facts/checkout_ties.h"
#include "daemon/inputs/facts/place.h"
#include "daemon/inputs/review/unseen_inputs.h"
#include "proto/local.pb.h"

namespace kiln {

// What a compile has looked at, as far as that can tie its result to a place.
struct SeenInputs {
  const pb::Report& report;
  const Invocation& invocation;
  const std::vector<TracedFile>& files;
  const UnseenInputs& unseen;
  const std::set<std::string>& vantage_points;  // Directories that a relative name may have started from.
  RootSet entered;                              // The roots below which it looked for anything.
  RootSet left_by_link;
};

// Facts name each file by the root that holds it. That is right in another checkout only if the compile has
// come to the file by way of that root. Throws ChangedFile.
void tie_by_inputs(const SeenInputs& seen, FileKnowledge& knowledge, RootMentions& mentions,
                   pb::Place& place);

}  // namespace kiln
