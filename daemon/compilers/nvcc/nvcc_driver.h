#pragma once

#include "daemon/compilers/driver/driver.h"

namespace kiln {

const Driver& nvcc_driver();

}  // namespace kiln
