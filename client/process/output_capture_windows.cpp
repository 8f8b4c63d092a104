#include "client/process/output_capture.h"
#include "common/os/win32.h"

namespace kiln {

// A compiler writes into a pipe, and cl then uses the console's code page.
std::string describe_terminal() { return "code page " + std::to_string(GetConsoleOutputCP()); }

}  // namespace kiln
