#pragma once

#include "common/base/text.h"
#include "common/os/files.h"

// For directories that an action has written to. Nothing here follows a link.
namespace kiln {

// Invalid unless `name` is a directory that can be read. On Linux errno then tells why.
Handle open_subdirectory(const Handle& parent, const std::string& name);
// For reading. Never waits for the writer of a FIFO.
Handle open_file_in(const Handle& directory, const std::string& name);
// On Windows it tells only the kind, and every reparse point is a link.
std::optional<FileStat> entry_in(const Handle& directory, const std::string& name);
// Nothing on Windows, where a target would mean nothing to another machine.
std::optional<std::string> link_target_in(const Handle& directory, const std::string& name);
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
