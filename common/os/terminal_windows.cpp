#include "common/os/terminal.h"
#include "common/os/win32.h"

namespace kiln {

bool is_stderr_a_terminal() {
  DWORD mode = 0;
  return GetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), &mode) != 0;
}

}  // namespace kiln
