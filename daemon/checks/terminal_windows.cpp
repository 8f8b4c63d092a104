#include "common/win32.h"
#include "daemon/checks/terminal.h"

namespace kiln {

bool is_stderr_a_terminal() {
  DWORD mode = 0;
  return GetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), &mode) != 0;
}

}  // namespace kiln
