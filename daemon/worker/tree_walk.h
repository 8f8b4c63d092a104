#pragma once

#include "common/files.h"
#include "common/text.h"

// For directories that an action has written to. Nothing here follows a link.
namespace kiln {

// Invalid, with errno set, unless `name` is a directory that can be read.
Handle open_subdirectory(const Handle& parent, const std::string& name);
// Sorted. Stops once there are more than `max_count`.
Strings names_in(const Handle& directory, size_t max_count);

struct TreeLimits {
  int64_t bytes = 0;
  int64_t file_bytes = 0;
  int64_t entries = 0;
};
// Also true of a tree that is too deep to be an action's output.
bool exceeds(const std::string& directory, TreeLimits limits);
bool is_disk_nearly_full(const std::string& directory);

// Whatever its depth and its modes. No process may be changing it. False if something is left.
bool remove_tree(const std::string& directory);

}  // namespace kiln
