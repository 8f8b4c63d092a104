#pragma once

#include <string>

#include "common/files.h"

// Where an unchanged stamp is known to mean unchanged contents. NFS and FUSE cache attributes, tmpfs does not
// date a write through a mapping, and an overlay's directory has the stamp of its top layer alone.
namespace kiln {

// Whether each later write to this regular file, by any means, will give it a new stamp.
bool stamp_will_show_writes(const Handle& file);

// Whether the directory gets a new stamp whenever a name in it comes or goes.
bool stamp_shows_new_names(const std::string& directory);

// Whether the kernel can report every change to this path.
bool can_be_watched(const std::string& path);

// False also if that cannot be told, as for another user's file. A writable mapping counts as a writer.
bool has_no_writer(const Handle& file);

}  // namespace kiln
