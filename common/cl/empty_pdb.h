#pragma once

#include <string>

namespace kiln {

// The bytes of a well-formed PDB without types or modules.
std::string empty_pdb();

}  // namespace kiln
