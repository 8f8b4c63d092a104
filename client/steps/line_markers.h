#pragma once

#include <string>

#include "common/roots.h"
#include "proto/local.pb.h"

// Work on the lines like `# 12 "tile.cuh" 1 3` in preprocessed files.
namespace kiln {

// Writes the file that nvcc would. Throws on a name whose escapes nvcc might treat otherwise.
void write_depfile(const pb::Depfile& depfile);

// The copy is the same in every checkout. Relative names are taken from `directory`.
void copy_with_roots_hidden(const std::string& path, const std::string& copy, const Roots& roots,
                            const std::string& directory);

}  // namespace kiln
