#pragma once

#include "daemon/model/invocation.h"
#include "proto/command.pb.h"

namespace kiln {

// Whether an entry from another machine is safe to check and to deliver: its lists agree in length,
// and it writes only where this command would.
bool is_safe_entry(const pb::Entry& entry, const pb::Command& command, const Invocation& invocation);

}  // namespace kiln
