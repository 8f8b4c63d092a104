#include "client/verify/fatbin.h"

#include <zstd.h>

#include <memory>

// NVIDIA does not document the entries. The offsets are those that CUDA 12 and 13 write.
namespace kiln {
namespace {

constexpr uint16_t kPtx = 1, kCubin = 2;
constexpr uint64_t kLz4 = 0x2000, kZstd = 0x8000;

std::string unpack_lz4(std::string_view block, uint64_t size) {
  std::string bytes;
  size_t at = 0;
  const auto extended = [&](size_t length) {
    for (bool goes_on = length == 15; goes_on;) {
      const auto more = number_at<uint8_t>(block, at++);
      length += more;
      goes_on = more == 255;
    }
    return length;
  };
  while (bytes.size() < size) {
    const auto token = number_at<uint8_t>(block, at++);
    const size_t literals = extended(token >> 4);
    bytes += block.substr(at, literals);
    at += literals;
    if (bytes.size() >= size) break;
    const auto distance = number_at<uint16_t>(block, at);
    at += 2;
    for (size_t left = extended(token & 15) + 4; left != 0 && bytes.size() < size; --left)
      bytes += bytes.at(bytes.size() - distance);
  }
  return bytes;
}

std::string unpack_zstd(std::string_view frame, size_t size) {
  // Not cleared, so that a wrong size costs no memory.
  const auto bytes = std::make_unique_for_overwrite<char[]>(size);
  if (ZSTD_decompress(bytes.get(), size, frame.data(), frame.size()) != size)
    throw std::invalid_argument("a fatbin is damaged");
  return {bytes.get(), size};
}

std::string unpack(std::string_view header, std::string_view payload, Allowance& allowance) {
  const auto flags = number_at<uint64_t>(header, 40);
  if ((flags & (kLz4 | kZstd)) == 0) return std::string(payload);
  const std::string_view packed = payload.substr(0, number_at<uint32_t>(header, 16));
  const auto size = number_at<uint32_t>(header, 56);
  allowance.spend(size);
  return (flags & kLz4) != 0 ? unpack_lz4(packed, size) : unpack_zstd(packed, size);
}

}  // namespace

bool is_fatbin(std::string_view bytes) { return bytes.starts_with("\x50\xED\x55\xBA"); }

std::vector<DeviceImage> images_in_fatbin(std::string_view bytes, Allowance& allowance) {
  std::vector<DeviceImage> images;
  std::string_view rest = bytes.substr(number_at<uint16_t>(bytes, 6), number_at<uint64_t>(bytes, 8));
  while (!rest.empty()) {
    const std::string_view header = rest.substr(0, number_at<uint32_t>(rest, 4));
    const std::string_view payload = rest.substr(header.size(), number_at<uint64_t>(header, 8));
    const auto kind = number_at<uint16_t>(header, 0);
    if (kind == kPtx || kind == kCubin) {
      images.push_back({(kind == kPtx ? "compute_" : "sm_") + std::to_string(number_at<uint32_t>(header, 28)),
                        unpack(header, payload, allowance)});
    }
    rest.remove_prefix(header.size() + payload.size());
  }
  return images;
}

}  // namespace kiln
