#pragma once

#include <string>

namespace kiln {

// Whether the file is a COFF object whose debug types are in a PDB.
bool refers_to_type_server(const std::string& path);

}  // namespace kiln
