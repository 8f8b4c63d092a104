#pragma once

#include "common/cl/command.h"
#include "daemon/model/invocation.h"

namespace kiln {

// A Windows worker cannot show a compiler the client's files under their own paths. So a compile is
// preprocessed here, and the text is compiled there.
struct ClSplit {
  Strings preprocess;  // Prints the text.
  Strings compile;     // Without the source and the object.
};

// Nothing for a command whose result or outputs depend on its being one run.
std::optional<ClSplit> split_cl(ClDialect dialect, const Invocation& invocation);

}  // namespace kiln
