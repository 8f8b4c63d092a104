#pragma once

#include "daemon/inputs/file_digests.h"
#include "daemon/model/invocation.h"
#include "daemon/model/key.h"
#include "daemon/model/reason.h"
#include "proto/local.pb.h"

// Keys cover what no trace shows: arguments, directory, variables and hardware. The compiler's files
// and the headers are facts of each entry. The source is in both, so that a manifest stays short.
namespace kiln {

Result<Key> command_key(const pb::Command& command, const Invocation& invocation, FileDigests& digests);
// `step` is the command's, or the one that stands for its IR.
Result<Digest> step_key(const pb::Command& command, const pb::Step& step, FileDigests& digests);

// Where the daemon finds a file that a step names.
std::string path_for_daemon(const pb::Command& command, const std::string& path);

}  // namespace kiln
