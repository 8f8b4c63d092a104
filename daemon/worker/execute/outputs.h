#pragma once

#include "daemon/worker/execute/action_root.h"

namespace kiln {

// Blobs that an action made, which stay in the cache for as long as this lives.
using StoredBlobs = std::vector<std::pair<re::Digest, DiskCache::Pin>>;

// Stores the declared outputs that exist, and lists them in `result`. Follows no link.
void collect_outputs(const CheckedCommand& command, const ActionRoot& root, DiskCache& cache,
                     re::ActionResult& result, StoredBlobs& stored);

}  // namespace kiln
