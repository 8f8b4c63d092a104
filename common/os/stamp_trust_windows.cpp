#include "common/os/stamp_trust.h"
#include "common/os/win32.h"

namespace kiln {
namespace {

// A share's client caches attributes.
bool is_on_a_share(const Handle& file) {
  FILE_REMOTE_PROTOCOL_INFO protocol{};
  return GetFileInformationByHandleEx(win32::raw(file), FileRemoteProtocolInfo, &protocol, sizeof protocol) !=
         0;
}

}  // namespace

bool stamp_will_show_writes(const Handle& file) {
  return !is_on_a_share(file) && possible_writers(file) == Writers::None;
}

// A directory's times do not single out a rename here.
bool may_have_been_renamed(const FileStat& /*directory*/) { return false; }

bool stamp_shows_new_names(const std::string& directory) {
  const Handle handle = open_directory(directory);
  return handle && !is_on_a_share(handle);
}

std::optional<std::string> names_in_overlay(const std::string& /*directory*/) { return std::nullopt; }

// Windows reports changes by directory, and so misses an edit through a hard link elsewhere.
bool can_be_watched(const std::string& /*path*/) { return false; }

Writers possible_writers(const Handle& file) {
  const Handle alone =
      win32::own(ReOpenFile(win32::raw(file), GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE, 0));
  return alone ? Writers::None : Writers::Anyone;
}

}  // namespace kiln
