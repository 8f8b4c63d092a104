#pragma once

#include <string>

#include "proto/journal.pb.h"

namespace kiln {

class Store;

// Checks one bounded batch of the store while builds go on, and removes the damage in it.
// The cursor is empty at the start, and in the result of the last batch.
pb::Findings::Verified check_store(Store& store, const std::string& cursor);

// About how much of the work lies before a cursor that is not empty, from 0 to 1.
double share_checked(const std::string& cursor);

}  // namespace kiln
