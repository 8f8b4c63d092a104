#pragma once

#include "daemon/compilers/driver/driver.h"

namespace kiln {

// cl and clang-cl. It also serves for the host step of nvcc on Windows.
const Driver& cl_driver();

// `options` ask the compiler for the list, and take its path. They are left out if the command asks already.
pb::Listing listing_by(pb::Listing::Format format, const Strings& options, const ParsedCommand& parsed);
// /sourceDependencies takes a folder too, with or without a slash.
void resolve_header_list(Invocation& invocation, const std::string& directory);

}  // namespace kiln
