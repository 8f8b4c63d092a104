#pragma once

#include "common/os/environment.h"
#include "common/os/response_files.h"
#include "daemon/compilers/nvcc/nvcc_plan_text.h"

namespace kiln {

// Reads the plan of nvcc on Windows. Its cl commands come back with response files, CL and _CL_ expanded
// and without a shared PDB, and one that preprocesses ends in ">" and a path.
Result<PlanText> read_windows_plan_text(std::string_view dry_run, const Environment& environment,
                                        const ReadFile& read_file);

}  // namespace kiln
