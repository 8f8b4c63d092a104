#pragma once

#include <string>

#include "proto/local.pb.h"

namespace kiln {

// The kilnd beside the running program, or one level up from the copies in the folder msbuild.
std::string daemon_executable();
pb::Release own_release();
bool is_later(const pb::Release& first, const pb::Release& second);

}  // namespace kiln
