#include "common/roots.h"

#include <gtest/gtest.h>

namespace kiln {
namespace {

TEST(Roots, HidesOnlyWholeRootsAtTheStartOfAPath) {
  const Roots roots(Strings{"/a/src", "/a/src/build"});
  const std::pair<const char*, const char*> cases[] = {
      {"-I/a/src", "-I/kiln-root/0"},
      {"-Wp,-MD,/a/src/build/x.d", "-Wp,-MD,/kiln-root/1/x.d"},
      {"/a/src/builder.h:1: see '/a/src/x'", "/kiln-root/0/builder.h:1: see '/kiln-root/0/x'"},
      {"\x1b[01m\x1b[K/a/src/x.c", "\x1b[01m\x1b[K/kiln-root/0/x.c"},
      {"/mnt/a/src/x /a/src2/x x/a/src/y", "/mnt/a/src/x /a/src2/x x/a/src/y"},
  };
  for (const auto& [text, hidden] : cases) {
    EXPECT_EQ(roots.hide(text), hidden);
    EXPECT_EQ(roots.reveal(hidden), text);
  }
}

TEST(Roots, RevealsARootThatLooksNumbered) {
  const Roots roots(Strings{"/mnt/kiln-root/1", "/b"});
  EXPECT_EQ(roots.reveal("/kiln-root/0/x /kiln-root/1 /kiln-root/2 /kiln-root/"),
            "/mnt/kiln-root/1/x /b /kiln-root/2 /kiln-root/");
}

// In quadratic time, this would take hours.
TEST(Roots, HidesInAWordThatRepeatsTheRoot) {
  std::string rest;
  while (rest.size() < 4 << 20) rest += "/a";
  EXPECT_TRUE(Roots(Strings{"/a"}).hide("/a" + rest) == "/kiln-root/0" + rest);
}

}  // namespace
}  // namespace kiln
