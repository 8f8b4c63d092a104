#pragma once

#include "daemon/remote/action_builder.h"
#include "daemon/remote/view.h"

namespace kiln {

// An action that runs one command in a view.
// Throws if the view holds something that a worker could not show truly.
PackedAction pack_action(const pb::Dispatch& dispatch, View& view, FileKinds& kinds, FileHashes& hashes);

}  // namespace kiln
