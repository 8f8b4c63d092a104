#pragma once

#include "common/config/settings.h"
#include "common/os/process.h"
#include "proto/command.pb.h"

namespace kiln {

// Gives `command`, which has its directory, the roots that the settings name or that kiln finds.
void choose_roots(const CommandLine& compiler, const Environment& environment, const Settings& settings,
                  pb::Command& command);

}  // namespace kiln
