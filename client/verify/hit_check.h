#pragma once

#include <optional>

#include "client/link/session.h"
#include "client/observe/observer.h"

namespace kiln {

// Compares a share of the hits, whose files are in place, with what the bare compiler makes. Returns its
// exit status, with its files written and its text printed. Nothing means that the hit stands as it is.
std::optional<int> check_hit(const CommandLine& compiler, const pb::Command& command, const pb::Hit& hit,
                             Session& session, Observers observers);

}  // namespace kiln
