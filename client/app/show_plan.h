#pragma once

#include "common/base/text.h"

namespace kiln {

// `kiln plan [--json] COMPILER ARGS…`. It runs nothing but preprocessors, and writes no output.
int show_plan(Strings arguments);

}  // namespace kiln
