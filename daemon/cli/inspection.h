#pragma once

#include "common/config/settings.h"
#include "daemon/report/builds.h"

namespace kiln {

// These throw if the daemon cannot answer.
pb::Findings inspect(const Settings& settings, const pb::Inspection& inspection);
Events events_of_last_build(const Settings& settings, const std::string& name = "");

}  // namespace kiln
