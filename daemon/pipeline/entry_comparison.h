#pragma once

#include "common/base/path_map.h"
#include "daemon/model/changes.h"

namespace kiln {

void add_change(Changes& changes, std::string_view kind, std::string_view name, std::string_view before = "",
                std::string_view after = "");

// What differs between two compiles of `source`. A file that only one of them knows of is left out, since
// something else made that one look for it. Either entry may lack its inputs, or come from a stranger.
// `old_map` has the roots by which to read `before`.
Changes changes_between(const pb::Entry& before, const pb::Entry& after, const std::string& source,
                        const PathMap& path_map, const PathMap& old_map);

// Empty if its roots were not mapped.
std::string base_dir_of(const pb::Entry& entry);
// For a comparison with another checkout, whose files nobody has changed.
void blame_other_checkout(Changes& changes);

}  // namespace kiln
