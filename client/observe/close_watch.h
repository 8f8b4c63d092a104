#pragma once

#include <set>

#include "common/base/text.h"
#include "common/os/files.h"

namespace kiln {

// Tells when each of some files has been written and closed. Without room for another inotify instance it
// never does.
class CloseWatch {
 public:
  explicit CloseWatch(const Strings& paths);

  // Invalid if there is nothing to wait for.
  int descriptor() const { return events_.get(); }
  // Call when the descriptor is readable. True once, when the last file has been closed.
  bool take_events();

 private:
  Handle events_;
  std::set<std::pair<int, std::string>> open_;  // By its directory's watch, and its name.
};

}  // namespace kiln
