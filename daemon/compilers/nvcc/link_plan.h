#pragma once

#include "daemon/model/reason.h"
#include "proto/command.pb.h"

namespace kiln {

// Turns the dry run of a link into steps. All of them always run, but for the compile of the few lines that
// register the linked device code, which is most of a small link's time.
Result<pb::Plan> plan_link(std::string_view dry_run);

}  // namespace kiln
