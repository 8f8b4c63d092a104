#pragma once

#include <functional>
#include <stop_token>

#include "proto/local.pb.h"

namespace kiln {

// The launcher that waits for a long answer.
struct Caller {
  std::stop_token cancelled;  // Soon after it has left, or when the daemon stops.
  // Asks the connection itself, for where a moment's delay would matter.
  std::function<bool()> has_left = [] { return false; };
  std::function<void(const pb::Reply&)> send_progress = [](const pb::Reply&) {};
};

}  // namespace kiln
