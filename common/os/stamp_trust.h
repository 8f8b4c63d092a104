#pragma once

#include <optional>
#include <string>

#include "common/os/files.h"

// Where an unchanged stamp is known to mean unchanged contents. NFS and FUSE cache attributes, tmpfs does not
// date a write through a mapping, and an overlay's directory has the stamp of its top layer alone.
namespace kiln {

// Whether each later write to this regular file, by any means, will give it a new stamp.
bool stamp_will_show_writes(const Handle& file);

// Whether the directory gets a new stamp whenever a name in it comes or goes.
bool stamp_shows_new_names(const std::string& directory);

// Whether the directory's last change may have been its own renaming.
bool may_have_been_renamed(const FileStat& directory);
// The names in an overlay's directory, each ended by a NUL. One listing costs less than a look for each of
// many absent names. Nothing for other file systems, whose listings can be older than what a look finds.
std::optional<std::string> names_in_overlay(const std::string& directory);

// Whether the kernel can report every change to this path.
bool can_be_watched(const std::string& path);

// Who may have the file open for writing, or mapped so. The kernel tells that only to its owner and to root.
enum class Writers { None, OnlyRoot, Anyone };
Writers possible_writers(const Handle& file);

}  // namespace kiln
