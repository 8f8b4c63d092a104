#pragma once

#include "common/base/path_map.h"
#include "proto/command.pb.h"

namespace kiln {

// Where the daemon finds a file that a step names.
inline std::string path_for_daemon(const pb::Command& command, const std::string& path) {
  return is_within(path, kScratch) ? command.scratch() + path.substr(kScratch.size())
                                   : absolute_path(command.directory(), path);
}

}  // namespace kiln
