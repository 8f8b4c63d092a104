#include "common/formats/truncation.h"
#include "common/os/files.h"
#include "tests/fakes/scratch.h"

namespace kiln {
namespace {

using namespace std::string_literals;

class Truncation : public ScratchTest {
 protected:
  // Each length from `shortest` on, but for the white space at the end.
  void expect_only_whole(const std::string& name, const std::string& whole, size_t shortest = 0) const {
    EXPECT_FALSE(is_truncated(put(name, whole))) << name;
    for (size_t size = shortest; size <= whole.find_last_not_of('\n'); ++size)
      EXPECT_TRUE(is_truncated(put(name, whole.substr(0, size)))) << name << " at " << size;
  }
};

TEST_F(Truncation, OfPtx) {
  const std::string heading = "// made up\n.version 9.0\n.target sm_75\n.address_size 64\n";
  EXPECT_TRUE(is_truncated(put("a.ptx", "// made up\n.version 9.0\n")));
  EXPECT_FALSE(is_truncated(put("a.ptx", heading + "\n")));
  expect_only_whole("a.ptx", heading + ".entry k()\n{\n{ // }\n.pragma \"}\"; /* } */\n}\nret;\n}\n",
                    heading.size() + 1);
}

TEST_F(Truncation, OfAFatbinAndCoff) {
  expect_only_whole("a.fatbin", "\x50\xED\x55\xBA\1\0\x10\0\4\0\0\0\0\0\0\0code"s);
  expect_only_whole("a.obj",
                    "\x64\x86\0\0time\x14\0\0\0\1\0\0\0\0\0\0\0"s + std::string(18, 's') + "\6\0\0\0n\0"s);
}

TEST_F(Truncation, OfGeneratedSources) {
  expect_only_whole("a.cudafe1.cpp", "int a;\n#include \"a.cudafe1.stub.c\"\n#undef _NV_ANON_NAMESPACE\n");
  expect_only_whole("a.fatbin.c",
                    "#endif\nWrapper text = { 1, fatbinData, 0 };\n#ifdef __cplusplus\n}\n#endif\n");
  expect_only_whole("a.cudafe1.stub.c",
                    "#pragma GCC diagnostic push\nvoid all(){add(__nv_cudaEntityRegisterCallback);}\n#pragma "
                    "GCC diagnostic pop\n");
}

TEST_F(Truncation, OfElf) {
  const std::string program = read_file("/bin/sh", 64 << 20);
  EXPECT_FALSE(is_truncated(put("a.o", program)));
  for (const size_t size : {size_t{0}, size_t{3}, size_t{63}, size_t{4096}, program.size() - 1})
    EXPECT_TRUE(is_truncated(put("a.o", program.substr(0, size)))) << size;
}

TEST_F(Truncation, IsNotClaimedOfOtherFiles) {
  EXPECT_FALSE(is_truncated(put("a.d", "")));
  EXPECT_FALSE(is_truncated(root_ + "/absent.o"));
}

}  // namespace
}  // namespace kiln
