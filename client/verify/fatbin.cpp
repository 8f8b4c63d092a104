#include "client/verify/fatbin.h"

#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <climits>
#include <memory>

#include "common/formats/bytes.h"

// NVIDIA does not document the entries. The offsets are those that CUDA 12 and 13 write.
namespace kiln {
namespace {

constexpr uint16_t kPtx = 1, kCubin = 2;
constexpr uint64_t kLz4 = 0x2000, kZstd = 0x8000;

std::string unpack(std::string_view header, std::string_view payload, Allowance& allowance) {
  const auto flags = value_at<uint64_t>(header, 40);
  if ((flags & (kLz4 | kZstd)) == 0) return std::string(payload);
  const std::string_view packed = payload.substr(0, value_at<uint32_t>(header, 16));
  const auto size = value_at<uint32_t>(header, 56);
  allowance.spend(size);
  // Not cleared, so that a wrong size costs no memory.
  const auto bytes = std::make_unique_for_overwrite<char[]>(size);
  const int room = static_cast<int>(std::min<uint32_t>(size, INT_MAX));
  const int packed_size = static_cast<int>(std::min<size_t>(packed.size(), INT_MAX));
  // The partial call takes the padding that can follow an LZ4 block.
  const size_t unpacked =
      (flags & kLz4) != 0 ? LZ4_decompress_safe_partial(packed.data(), bytes.get(), packed_size, room, room)
                          : ZSTD_decompress(bytes.get(), size, packed.data(), packed.size());
  if (unpacked != size) throw std::invalid_argument("a fatbin is damaged");
  return {bytes.get(), size};
}

}  // namespace

bool is_fatbin(std::string_view bytes) { return bytes.starts_with("\x50\xED\x55\xBA"); }

std::vector<DeviceImage> images_in_fatbin(std::string_view bytes, Allowance& allowance) {
  std::vector<DeviceImage> images;
  std::string_view rest = bytes.substr(value_at<uint16_t>(bytes, 6), value_at<uint64_t>(bytes, 8));
  while (!rest.empty()) {
    const std::string_view header = rest.substr(0, value_at<uint32_t>(rest, 4));
    const std::string_view payload = rest.substr(header.size(), value_at<uint64_t>(header, 8));
    const auto kind = value_at<uint16_t>(header, 0);
    if (kind == kPtx || kind == kCubin) {
      images.push_back({(kind == kPtx ? "compute_" : "sm_") + std::to_string(value_at<uint32_t>(header, 28)),
                        unpack(header, payload, allowance)});
    }
    rest.remove_prefix(header.size() + payload.size());
  }
  return images;
}

}  // namespace kiln
