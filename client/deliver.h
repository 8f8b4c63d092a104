#pragma once

#include "proto/local.pb.h"

namespace kiln {

// Writes a hit's files, then prints its text. If a blob is missing or damaged, it throws before any
// output has changed.
void deliver(const pb::Hit& hit);

}  // namespace kiln
