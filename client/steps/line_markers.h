#pragma once

#include <string>

#include "common/roots.h"
#include "proto/local.pb.h"

// Work on the lines like `# 12 "tile.cuh" 1 3` in preprocessed files.
namespace kiln {

// Writes the file that nvcc would. Throws on a name whose escapes nvcc might treat otherwise.
void write_depfile(const pb::Depfile& depfile, const std::string& directory);

// For Windows, where cl writes `#line 12 "C:\\src\\tile.cuh"`.
// Each file once, as an absolute path. Throws on a name that lost letters to a code page.
Strings files_in_markers(const std::string& path, const std::string& directory);
std::string unescaped_name(std::string_view name);
// The absolute path for a name that is in UTF-8 or in the system's code page.
std::string file_named(const std::string& name, const std::string& directory);

// The copy is the same in every checkout. Relative names are taken from `directory`.
void copy_with_roots_hidden(const std::string& path, const std::string& copy, const Roots& roots,
                            const std::string& directory);

}  // namespace kiln
