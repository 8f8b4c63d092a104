#include <gtest/gtest.h>

#include "common/formats/ir_positions.h"

namespace kiln {
namespace {

// Two positions in a.cu and one in b.h.
IrPositions ir(uint64_t first, uint64_t second, uint64_t in_header) {
  return {{}, {}, {"/src/a.cu", "/src/b.h"}, {{0, first, 3}, {0, second, 3}, {1, in_header, 3}}};
}

TEST(IrPositions, CountByTheirOrderWithinEachFile) {
  const auto digest = [](const IrPositions& positions) { return digest_without_lines(positions, false); };
  EXPECT_EQ(digest(ir(1, 2, 5)), digest(ir(7, 9, 5)));
  EXPECT_EQ(digest(ir(1, 2, 5)), digest(ir(1, 2, 2)));
  for (const IrPositions& other : {ir(2, 1, 5), ir(2, 2, 5), ir(0, 2, 5)})
    EXPECT_NE(digest(ir(1, 2, 5)), digest(other));
  EXPECT_NE(digest_without_lines(ir(1, 2, 5), true), digest_without_lines(ir(1, 2, 2), true));
}

TEST(IrPositions, MoveInPtx) {
  const std::string files = "\t.file\t1 \"/src/b.h\"\n\t.file\t2 \"/src/a.cu\"\n";
  EXPECT_EQ(
      move_ptx_lines(
          "\t.loc\t2 1 3\n\tret;\n\t.loc\t1 5 3, function_name $L1, inlined_at 2 2 3\n\t.loc\t2 0 3\n" +
              files,
          ir(1, 2, 5), ir(10, 20, 6)),
      "\t.loc\t2 10 3\n\tret;\n\t.loc\t1 6 3, function_name $L1, inlined_at 2 20 3\n\t.loc\t2 0 3\n" + files);
  for (const char* unknown : {"\t.loc\t2 4 3\n", "\t.loc\t3 1 3\n", "\t.loc\tx\n"})
    EXPECT_FALSE(move_ptx_lines(unknown + files, ir(1, 2, 5), ir(10, 20, 6))) << unknown;
}

TEST(IrPositions, AreNotReadFromOtherBytes) {
  for (const char* bytes : {"", "text", "BC\xC0\xDE\x35\x14"}) EXPECT_FALSE(read_ir_positions(bytes));
}

}  // namespace

}  // namespace kiln
