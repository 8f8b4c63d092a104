#pragma once

#include <optional>
#include <set>
#include <string>

#include "daemon/model/reason.h"
#include "proto/local.pb.h"

// The parts of a command's environment that matter to some entries only, and so are not in the key.
namespace kiln {

// `variables` are those that its programs and scripts name, and `programs` the names that it sought on PATH.
void record_surroundings(const pb::Report& report, std::set<std::string> variables,
                         const std::set<std::string>& programs, pb::Inputs& inputs);

Result<void> check_surroundings(const pb::Inputs& inputs, const pb::Command& command);

}  // namespace kiln
