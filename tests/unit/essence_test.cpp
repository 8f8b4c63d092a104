#include "client/verify/essence.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <cstring>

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

bool stays_whole(const std::string& bytes) { return essence_of_file(bytes, true) == Essence{{"", bytes}}; }

TEST(Essence, OfAFatbinInACubinIsItsBytes) {
  const std::string inner = fatbin_with(elf_with(1, "code"));
  EXPECT_EQ(essence_of_file(inner, true), (Essence{{"sm_80 ", "code"}}));
  EXPECT_EQ(essence_of_file(fatbin_with(elf_with(1, inner)), true), (Essence{{"sm_80 ", inner}}));
}

TEST(Essence, OfOverlappingSectionsStaysWithinALimit) {
  const std::string megabyte(1 << 20, 'x');
  EXPECT_FALSE(stays_whole(elf_with(2, megabyte)));
  EXPECT_TRUE(stays_whole(elf_with(1000, megabyte)));
}

TEST(Essence, UnpacksNoMoreThanAFatbinSaysOrMay) {
  // One literal, and then 19 + 200 copies of it.
  const std::string lz4("\x1Fx\1\0\xC8", 5);
  EXPECT_EQ(essence_of_file(fatbin_with(lz4, 0x2000, 3), true), (Essence{{"sm_80", "xxx\n"}}));
  EXPECT_TRUE(stays_whole(fatbin_with("zstd", 0x8000, UINT32_MAX)));
}

}  // namespace
}  // namespace kiln
