#pragma once

#include "proto/journal.pb.h"

namespace kiln {

// Each compile counts as exactly one of hit, miss, bypass and failed.
void count_event(const pb::Event& event, pb::Counters& counters);

}  // namespace kiln
