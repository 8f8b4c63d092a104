#pragma once

#include "client/link/session.h"
#include "client/observe/observer.h"

namespace kiln {

// Runs the dry run that a miss asks for, and returns the request that makes a plan of it. Nothing if that
// fails.
std::optional<pb::Request> request_for_plan(const pb::Command& command, const pb::Miss& miss,
                                            const Session& session, Observers observers, AccessLog& log);

}  // namespace kiln
