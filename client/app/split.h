#pragma once

#include <functional>

#include "common/os/process.h"
#include "proto/local.pb.h"

namespace kiln {

// Given the arguments for a dry run. False, with nothing printed, if the link has yet to run.
using LinkAsSteps = std::function<bool(const Strings&)>;

// Gives each part to a launcher of its own, and returns the first failure's status. Without one, the link
// follows. Nothing if the command has to run as it is.
std::optional<int> compile_parts(const CommandLine& compiler, const pb::Split& split,
                                 const LinkAsSteps& link_as_steps);

}  // namespace kiln
