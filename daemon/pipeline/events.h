#pragma once

#include "daemon/model/invocation.h"
#include "proto/journal.pb.h"
#include "proto/local.pb.h"

namespace kiln {

// One that ends now. `invocation` is null if the command was not understood.
pb::Event event_of(pb::Event::Outcome outcome, const pb::Command& command, const Invocation* invocation);
pb::Event event_of_hit(pb::Event::Outcome outcome, const pb::Command& command, const Invocation* invocation,
                       const pb::Outputs& outputs);
pb::Event event_of_report(const pb::Report& report, const Invocation* invocation);
pb::Event event_of_span(const pb::Span& span, const pb::Command& command);

// The step's, if it is a device pass.
Strings architectures_of(const pb::Command& command);
// What the statistics count for a run.
Strings tools_of(const pb::Report& report);

}  // namespace kiln
