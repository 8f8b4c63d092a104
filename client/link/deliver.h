#pragma once

#include "common/base/path_map.h"
#include "proto/local.pb.h"

namespace kiln {

// Writes a hit's files. If a blob is missing or damaged, it throws before any
// output has changed.
void deliver(const pb::Hit& hit, const PathMap& path_map);

}  // namespace kiln
