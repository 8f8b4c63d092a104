#pragma once

#include "proto/journal.pb.h"

namespace kiln {

// Each compile counts as exactly one of hit, miss, bypass and failed.
void count_event(const pb::Event& event, pb::Counters& counters);
// Negative where kiln did work that the bare compiler would not have.
int64_t saved_us_of(const pb::Event& event);
uint64_t net_saved_us(const pb::Counters& counters);

}  // namespace kiln
