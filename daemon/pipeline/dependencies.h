#pragma once

#include "daemon/model/invocation.h"
#include "proto/local.pb.h"

namespace kiln {

// The files that an entry's facts name, for a build tool.
pb::Dependencies dependencies_of(const pb::Entry& entry, const pb::Command& command,
                                 const Invocation& invocation);

}  // namespace kiln
