#pragma once

#include "proto/local.pb.h"

namespace kiln {

// What `kiln plan` prints.
std::string describe_plan(const pb::PlanView& view);

}  // namespace kiln
