#pragma once

#include "common/os/process.h"
#include "proto/local.pb.h"

namespace kiln {

// Gives each part to a launcher of its own. All run, as with cl, and the first failure's status is returned.
int compile_parts(const CommandLine& compiler, const pb::Split& split);

}  // namespace kiln
