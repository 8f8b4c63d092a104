#pragma once

#include "daemon/reapi/blob_service.h"
#include "daemon/remote/file_hashes.h"
#include "daemon/remote/view.h"

namespace kiln {

// An action that runs one command in a view, and all that a server needs for it.
struct PackedAction {
  struct Withheld {
    std::string path;
    re::Digest digest;
  };

  re::Digest digest;
  std::vector<Upload> blobs;
  std::vector<Withheld> toolchain;  // Named in the action, but left for the worker to have.
  std::string toolchain_id;
};

// Throws if the view holds something that a worker could not show truly.
PackedAction pack_action(const pb::Dispatch& dispatch, View& view, FileHashes& hashes);

}  // namespace kiln
