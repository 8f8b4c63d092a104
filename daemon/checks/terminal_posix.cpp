#include <unistd.h>

#include "daemon/checks/terminal.h"

namespace kiln {

bool is_stderr_a_terminal() { return isatty(STDERR_FILENO) != 0; }

}  // namespace kiln
