#include <gtest/gtest.h>

#include "common/base/path_map.h"

namespace kiln {
namespace {

TEST(PathMap, HidesOnlyWholeRootsAtTheStartOfAPath) {
  const PathMap path_map(Strings{"/a/src", "/a/src/build"});
  const std::pair<const char*, const char*> cases[] = {
      {"-I/a/src", "-I/kiln-root/0"},
      {"-Wp,-MD,/a/src/build/x.d", "-Wp,-MD,/kiln-root/1/x.d"},
      {"/a/src/builder.h:1: see '/a/src/x'", "/kiln-root/0/builder.h:1: see '/kiln-root/0/x'"},
      {"\x1b[01m\x1b[K/a/src/x.c", "\x1b[01m\x1b[K/kiln-root/0/x.c"},
      {"/mnt/a/src/x /a/src2/x x/a/src/y", "/mnt/a/src/x /a/src2/x x/a/src/y"},
  };
  for (const auto& [text, hidden] : cases) {
    EXPECT_EQ(path_map.to_portable(text), hidden);
    EXPECT_EQ(path_map.to_local(hidden), text);
  }
}

TEST(PathMap, RevealsARootThatLooksNumbered) {
  const PathMap path_map(Strings{"/mnt/kiln-root/1", "/b"});
  EXPECT_EQ(path_map.to_local("/kiln-root/0/x /kiln-root/1 /kiln-root/2 /kiln-root/"),
            "/mnt/kiln-root/1/x /b /kiln-root/2 /kiln-root/");
}

// In quadratic time, this would take hours.
TEST(PathMap, HidesInAWordThatRepeatsTheRoot) {
  std::string rest;
  while (rest.size() < 4 << 20) rest += "/a";
  EXPECT_TRUE(PathMap(Strings{"/a"}).to_portable("/a" + rest) == "/kiln-root/0" + rest);
}

}  // namespace
}  // namespace kiln
