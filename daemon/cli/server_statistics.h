#pragma once

#include <nlohmann/json.hpp>

#include "proto/farm_settings.pb.h"

namespace kiln {

// What the `kiln worker --listen` of these settings has done since it started, as nested objects of
// numbers. Throws if it cannot be reached, or is another make of server or a bucket.
nlohmann::ordered_json server_statistics(const pb::FarmSettings& settings);

}  // namespace kiln
