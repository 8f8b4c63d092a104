#pragma once

#include "daemon/inputs/file_digests.h"
#include "daemon/model/invocation.h"
#include "daemon/model/reason.h"
#include "proto/local.pb.h"

namespace kiln {

// Covers what no trace shows: arguments, directory, variables and hardware. The compiler's files and
// the headers are facts of each entry. The source is in both, so that a manifest stays short.
Result<Digest> command_key(const pb::Command& command, const Invocation& invocation, FileDigests& digests);

}  // namespace kiln
