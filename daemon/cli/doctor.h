#pragma once

#include "common/base/text.h"

namespace kiln {

// `kiln doctor`, for these compilers or else those on PATH. Returns 1 if there is a fault.
int run_doctor(const Strings& compilers, bool as_json);

}  // namespace kiln
