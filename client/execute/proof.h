#pragma once

#include "client/execute/local_runner.h"

namespace kiln {

// Preprocesses the source, to learn whether a result from another checkout or with other macros is right
// here.
pb::ProofOutcome try_proof(const pb::Proof& proof, const pb::Command& command, LocalRunner& local);

// The two texts were preprocessed with their definitions left in.
bool compile_alike(std::string_view first, std::string_view second);

}  // namespace kiln
