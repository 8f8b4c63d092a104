#pragma once

#include "proto/records.pb.h"

namespace kiln {

// Puts digests in place of the values that a command's options give to macros. A shared cache's readers may
// be strangers, and -D is a common way to pass a key.
void redact_macros(pb::Entry& entry);

}  // namespace kiln
