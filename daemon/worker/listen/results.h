#pragma once

#include "common/base/text.h"
#include "daemon/worker/cas/disk_cache.h"

// The action cache's rules.
namespace kiln {

// Only if all of its blobs are there. Asking counts as a use of them.
std::optional<re::ActionResult> find_complete_result(DiskCache& cache, const re::Digest& action);

// Checks a client's result and stores it. Inline files move out of it, and become blobs.
void store_uploaded_result(DiskCache& cache, const re::Digest& action, re::ActionResult& result);

struct InlineWishes {
  bool standard_output = false;
  bool standard_error = false;
  Strings files;

  template <typename Request>
  static InlineWishes of(const Request& request) {
    return {request.inline_stdout(),
            request.inline_stderr(),
            {request.inline_output_files().begin(), request.inline_output_files().end()}};
  }
};

// As far as the message has room. Digests stay, so a client can fetch the rest. Returns the bytes added.
int64_t add_inline_contents(DiskCache& cache, InlineWishes wishes, re::ActionResult& result);

}  // namespace kiln
