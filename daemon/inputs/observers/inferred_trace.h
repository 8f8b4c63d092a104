#pragma once

#include "common/base/memo.h"
#include "daemon/compilers/driver/driver.h"
#include "daemon/inputs/observers/include_scan.h"

namespace kiln {

using IncludeScans = Memo<std::shared_ptr<const IncludeScan>>;

// Works out a trace from the headers that the compiler listed, from its command, and from how its toolchain
// is laid out.
Result<pb::Trace> infer_trace(const pb::Report& report, const ParsedCommand& parsed, IncludeScans& scans);

}  // namespace kiln
