#include "daemon/reapi/blob_stream.h"

#include <zstd.h>

#include <array>

namespace kiln {

void compress_for_wire(const Source& source, int64_t size, const Sink& sink) {
  constexpr int kLevel = 3;  // Above the store's level, since bytes on a link cost more than on a disk.
  compress_blob(source, size, sink, kLevel);
}

BlobReceiver::BlobReceiver(re::Digest expected, bool is_zstd, Sink sink)
    : expected_(std::move(expected)),
      sink_(std::move(sink)),
      unpacker_(is_zstd ? ZSTD_createDCtx() : nullptr, ZSTD_freeDCtx) {}

void BlobReceiver::add(std::string_view received) {
  if (!unpacker_) return add_plain(received);
  // Frames that unpack to nothing could otherwise go on for ever.
  received_ += static_cast<int64_t>(received.size());
  if (received_ / 2 - 1024 > expected_.size_bytes()) throw BadBlob(name_of(expected_) + " is too long");
  std::array<char, 65536> buffer;
  ZSTD_inBuffer input{received.data(), received.size(), 0};
  for (bool full = false; full || input.pos < input.size;) {
    ZSTD_outBuffer output{buffer.data(), buffer.size(), 0};
    const size_t result = ZSTD_decompressStream(unpacker_.get(), &output, &input);
    if (ZSTD_isError(result) != 0) throw BadBlob(name_of(expected_) + ": zstd: " + ZSTD_getErrorName(result));
    add_plain({buffer.data(), output.pos});
    full = output.pos == output.size;
  }
}

void BlobReceiver::add_plain(std::string_view bytes) {
  hasher_.add(bytes);
  if (hasher_.size() > expected_.size_bytes()) throw BadBlob(name_of(expected_) + " is too long");
  sink_(bytes);
}

void BlobReceiver::finish() {
  if (!is_same(hasher_.finish(), expected_)) throw BadBlob(name_of(expected_) + " has other contents");
}

}  // namespace kiln
