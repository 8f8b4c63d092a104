#pragma once

#include "daemon/model/invocation.h"
#include "daemon/model/reason.h"
#include "proto/local.pb.h"

namespace kiln {

// Parses a command, with its response files as they are now. A step has its first output for a source.
Result<Invocation> invocation_of(const pb::Command& command);

}  // namespace kiln
