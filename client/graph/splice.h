#pragma once

#include "proto/command.pb.h"

namespace kiln {

// Writes the object that the host compiler would have, had it seen the real device code.
// Throws unless it is sure of that.
void write_spliced_object(const pb::Splice& splice, const std::string& directory);

}  // namespace kiln
