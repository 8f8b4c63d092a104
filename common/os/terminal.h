#pragma once

namespace kiln {

bool is_stderr_a_terminal();

}  // namespace kiln
