#pragma once

#include "daemon/compilers/driver/driver.h"
#include "daemon/inputs/files/file_digests.h"
#include "daemon/model/invocation.h"
#include "daemon/model/key.h"
#include "daemon/model/reason.h"

// Keys cover what no trace shows: arguments, directory, variables and hardware. The compiler's files
// and the headers are facts of each entry. The source is in both, so that a manifest stays short.
namespace kiln {

Result<Key> key_of(const ParsedCommand& parsed, FileDigests& digests);
// `step` is the command's, or the one that stands for its IR.
Result<Key> step_key(const ParsedCommand& parsed, const pb::Step& step, FileDigests& digests);

}  // namespace kiln
