#include <unistd.h>

#include "common/os/terminal.h"

namespace kiln {

bool is_stderr_a_terminal() { return isatty(STDERR_FILENO) != 0; }

}  // namespace kiln
