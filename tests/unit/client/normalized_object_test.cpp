#include <gtest/gtest.h>

#include <cstdint>
#include <cstring>

#include "client/verify/normalized_object.h"

namespace kiln {
namespace {

template <typename Number>
void set(std::string& bytes, size_t offset, Number number) {
  std::memcpy(&bytes[offset], &number, sizeof number);
}

// Its sections have no names, and all have the same contents.
std::string elf_with(uint16_t sections, const std::string& contents) {
  std::string bytes = "\177ELF\2\1";
  bytes.resize(64 * (size_t{2} + sections));
  set<uint64_t>(bytes, 40, 64);
  set<uint16_t>(bytes, 60, 1 + sections);
  for (size_t header = 128; header < bytes.size(); header += 64) {
    set<uint64_t>(bytes, header + 8, 2);
    set<uint64_t>(bytes, header + 24, bytes.size());
    set<uint64_t>(bytes, header + 32, contents.size());
  }
  return bytes + contents;
}

// One cubin for sm_80. With a size, it is said to be packed.
std::string fatbin_with(const std::string& cubin, uint64_t flags = 0, uint32_t size = 0) {
  std::string bytes = "\x50\xED\x55\xBA";
  bytes.resize(16 + 64);
  set<uint16_t>(bytes, 6, 16);
  set<uint64_t>(bytes, 8, 64 + cubin.size());
  set<uint16_t>(bytes, 16, 2);
  set<uint32_t>(bytes, 16 + 4, 64);
  set<uint64_t>(bytes, 16 + 8, cubin.size());
  set<uint32_t>(bytes, 16 + 16, cubin.size());
  set<uint32_t>(bytes, 16 + 28, 80);
  set<uint64_t>(bytes, 16 + 40, flags);
  set<uint32_t>(bytes, 16 + 56, size);
  return bytes + cubin;
}

bool stays_whole(const std::string& bytes) {
  return normalize_object(bytes, true) == NormalizedObject{{"", bytes}};
}

TEST(NormalizedObject, OfAFatbinInACubinIsItsBytes) {
  const std::string inner = fatbin_with(elf_with(1, "code"));
  EXPECT_EQ(normalize_object(inner, true), (NormalizedObject{{"sm_80 ", "code"}}));
  EXPECT_EQ(normalize_object(fatbin_with(elf_with(1, inner)), true), (NormalizedObject{{"sm_80 ", inner}}));
}

TEST(NormalizedObject, OfOverlappingSectionsStaysWithinALimit) {
  const std::string megabyte(1 << 20, 'x');
  EXPECT_FALSE(stays_whole(elf_with(2, megabyte)));
  EXPECT_TRUE(stays_whole(elf_with(1000, megabyte)));
}

TEST(NormalizedObject, UnpacksNoMoreThanAFatbinSaysOrMay) {
  // One literal, 19 + 200 copies of it, and five more literals.
  const std::string lz4("\x1Fx\1\0\xC8\x50xxxxx", 11);
  EXPECT_EQ(normalize_object(fatbin_with(lz4, 0x2000, 3), true), (NormalizedObject{{"sm_80", "xxx\n"}}));
  EXPECT_TRUE(stays_whole(fatbin_with("zstd", 0x8000, UINT32_MAX)));
}

}  // namespace
}  // namespace kiln
