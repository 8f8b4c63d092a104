#pragma once

#include <memory>
#include <stdexcept>

#include "daemon/reapi/sha256.h"

struct ZSTD_DCtx_s;

// A blob on its way over the network, plain or as zstd.
namespace kiln {

struct BadBlob : std::runtime_error {
  using runtime_error::runtime_error;
};

// Hands `sink` the blob as one zstd frame. Throws if `source` does not give `size` bytes.
void compress_for_wire(const Source& source, int64_t size, const Sink& sink);

// Unpacks and checks what arrives. Both calls throw BadBlob, add() as soon as there is too much.
// The plain bytes reach the sink before they are known to be right.
class BlobReceiver {
 public:
  BlobReceiver(re::Digest expected, bool is_zstd, Sink sink);
  void add(std::string_view received);
  void finish();

 private:
  void add_plain(std::string_view bytes);

  re::Digest expected_;
  Sink sink_;
  Sha256 hasher_;
  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> unpacker_;
  int64_t received_ = 0;
};

}  // namespace kiln
