#pragma once

#include "daemon/report/builds.h"

namespace kiln {

// In the Trace Event Format, which Perfetto and chrome://tracing open. Each place is a process, and each
// of its lanes a thread.
std::string chrome_trace(const std::vector<Bar>& bars);

}  // namespace kiln
