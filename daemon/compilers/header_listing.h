#pragma once

#include "daemon/model/invocation.h"
#include "proto/local.pb.h"

namespace kiln {

// How to have a compiler on Windows list the headers that it reads.
pb::Listing header_listing(const std::string& program, const Invocation& invocation,
                           const std::string& directory);

}  // namespace kiln
