#pragma once

#include "client/observe/access_log.h"
#include "proto/command.pb.h"

namespace kiln {

// Records the headers that a compiler has listed in the file at `path`, or a gap if they cannot be told.
void read_listing(pb::Listing::Format format, const std::string& path, const std::string& directory,
                  AccessLog& log);

}  // namespace kiln
