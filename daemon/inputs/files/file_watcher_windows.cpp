#include "daemon/inputs/files/file_watcher.h"

// Nothing can be watched on Windows, so every hit looks at its files.
namespace kiln {

FileWatcher::FileWatcher() = default;

void FileWatcher::catch_up() {}

bool FileWatcher::vouches_for(const Digest& /*claim*/) { return false; }

std::optional<uint64_t> FileWatcher::begin_check(const Digest& /*claim*/, const std::string& /*directory*/,
                                                 const std::string& /*names*/) {
  return std::nullopt;
}

void FileWatcher::confirm(const Digest& /*claim*/, uint64_t /*ticket*/) {}

}  // namespace kiln
