#pragma once

#include <string_view>

#include "common/base/text.h"
#include "daemon/inputs/files/file_digests.h"
#include "proto/records.pb.h"

// The dynamic loader's cache changes with every library that is installed. Only the places that it
// gives for the compiler's own libraries matter.
namespace kiln {

inline constexpr std::string_view kLoaderCache = "/etc/ld.so.cache";

pb::LoaderCache record_loader_cache(const Strings& libraries, FileDigests& digests);
bool loader_cache_holds(const pb::LoaderCache& recorded, FileDigests& digests);

}  // namespace kiln
