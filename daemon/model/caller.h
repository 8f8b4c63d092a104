#pragma once

#include <functional>

#include "proto/local.pb.h"

namespace kiln {

// The launcher that waits for a long answer.
struct Caller {
  std::function<bool()> has_left = [] { return false; };
  std::function<void(const pb::Reply&)> send;
};

}  // namespace kiln
