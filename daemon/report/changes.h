#pragma once

#include "common/roots.h"
#include "proto/journal.pb.h"

namespace kiln {

using Changes = google::protobuf::RepeatedPtrField<pb::Change>;

void add_change(Changes& changes, std::string_view kind, std::string_view name, std::string_view before = "",
                std::string_view after = "");

// What differs between two compiles of `source`. A file that only one of them knows of is left out, since
// something else made that one look for it. Either entry may lack its inputs, or come from a stranger.
Changes changes_between(const pb::Entry& before, const pb::Entry& after, const std::string& source,
                        const Roots& roots);

}  // namespace kiln
