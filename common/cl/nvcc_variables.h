#pragma once

#include "common/os/environment.h"

namespace kiln {

// The arguments between NVCC_PREPEND_FLAGS and NVCC_APPEND_FLAGS.
Strings with_nvcc_variables(const Strings& arguments, const Environment& environment);

}  // namespace kiln
