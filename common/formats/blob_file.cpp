#include "common/formats/blob_file.h"

#include <zstd.h>

#include <array>
#include <memory>
#include <stdexcept>

namespace kiln {
namespace {

using Buffer = std::array<char, 65536>;

size_t checked(size_t result) {
  if (ZSTD_isError(result) != 0) throw std::runtime_error(std::string("zstd: ") + ZSTD_getErrorName(result));
  return result;
}

}  // namespace

std::string blob_path(std::string_view blob_directory, const Digest& digest) {
  return std::string(blob_directory) + '/' + digest.hex().insert(2, "/");
}

Digest compress_blob(const Source& source, uint64_t size, const Sink& sink, int level) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  checked(ZSTD_CCtx_reset(context.get(), ZSTD_reset_session_only));
  checked(ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, level));
  // With the size in the frame, a reader allocates no more than the blob needs.
  checked(ZSTD_CCtx_setPledgedSrcSize(context.get(), size));
  Buffer buffer;
  const auto pump = [&](ZSTD_inBuffer& input, ZSTD_EndDirective directive) {
    ZSTD_outBuffer output{buffer.data(), buffer.size(), 0};
    const size_t pending = checked(ZSTD_compressStream2(context.get(), &output, &input, directive));
    sink({buffer.data(), output.pos});
    return pending;
  };
  Hasher hasher;
  source([&](std::string_view chunk) {
    hasher.add(chunk);
    ZSTD_inBuffer input{chunk.data(), chunk.size(), 0};
    while (input.pos < input.size) pump(input, ZSTD_e_continue);
  });
  ZSTD_inBuffer nothing{nullptr, 0, 0};
  while (pump(nothing, ZSTD_e_end) != 0) {
  }
  return hasher.finish();
}

void read_blob(std::string_view blob_directory, const Digest& digest, const Sink& sink) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  checked(ZSTD_DCtx_reset(context.get(), ZSTD_reset_session_only));
  const std::string path = blob_path(blob_directory, digest);
  Hasher hasher;
  Buffer buffer;
  read_chunks(open_for_reading(path), [&](std::string_view chunk) {
    ZSTD_inBuffer input{chunk.data(), chunk.size(), 0};
    for (bool full = false; full || input.pos < input.size;) {
      ZSTD_outBuffer output{buffer.data(), buffer.size(), 0};
      checked(ZSTD_decompressStream(context.get(), &output, &input));
      hasher.add({buffer.data(), output.pos});
      sink({buffer.data(), output.pos});
      full = output.pos == output.size;
    }
  });
  if (hasher.finish() != digest) throw std::runtime_error(path + " is damaged");
}

}  // namespace kiln
