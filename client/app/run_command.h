#pragma once

#include "common/base/text.h"

namespace kiln {

// `kiln run`. Returns the command's exit status.
int run_command(Strings arguments);

}  // namespace kiln
