#pragma once

#include "daemon/inputs/files/file_digests.h"
#include "daemon/inputs/files/file_kinds.h"
#include "daemon/inputs/files/source_scan.h"
#include "daemon/inputs/files/variable_search.h"

namespace kiln {

// All that the daemon remembers of files, so that it need not read them again. For any number of threads.
struct FileKnowledge {
  FileDigests digests;
  FileKinds kinds;
  SourceScans scans;
  VariableSearch variables{kinds};
};

}  // namespace kiln
