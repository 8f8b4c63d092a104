#pragma once

#include <string>

#include "common/settings.h"
#include "proto/local.pb.h"

namespace kiln {

std::string statistics_as_text(const pb::Statistics& statistics, const Settings& settings);
std::string statistics_as_json(const pb::Statistics& statistics, const Settings& settings);

// Valid TOML, with each value's origin in a comment.
std::string settings_as_text(const Settings& settings);

}  // namespace kiln
