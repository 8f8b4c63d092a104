#pragma once

#include "daemon/compilers/driver/driver.h"
#include "daemon/remote/execute/action_builder.h"
#include "daemon/remote/execute/input_root.h"

namespace kiln {

// An action that runs one command in an input root.
// Throws if the root holds something that a worker could not show truly.
PackedAction pack_action(const pb::ExecuteRequest& request, const StepTraits& traits, InputRoot& root,
                         FileKinds& kinds, FileHashes& hashes);

}  // namespace kiln
