#include <gtest/gtest.h>

#include "daemon/inputs/files/pattern_search.h"
#include "daemon/inputs/files/source_scan.h"

namespace kiln {
namespace {

TEST(SourceScan, FindsADependencyPragmaInAnySpelling) {
  for (const char* text : {"#pragma GCC dependency \"a\"", "_Pragma(\"GCC dependency \\\"a\\\"\")",
                           "# pragma GCC /**/ depen\\\ndency <a>", "#define WHAT dependency\n",
                           "DO(dependency \"a\")", "JOIN(depend, ency)"})
    EXPECT_TRUE(scan_source(text).may_compare_times()) << text;
  for (const char* text : {"// GCC dependency", "void add(Task dependency);", "puts(\"no dependency\");",
                           "int d, e, p, n, c, y;"})
    EXPECT_FALSE(scan_source(text).may_compare_times()) << text;
}

TEST(SourceScan, FindsNativeOutsideComments) {
  for (const char* text :
       {"-march=native", "--sysroot=//x -I/a/* -mcpu=\"native\"", "*cc1:\n+ -mtune=native"})
    EXPECT_TRUE(scan_source(text).targets_native) << text;
  for (const char* text : {"/* -march=native */", "int a; // -march=native", "auto order = native;"})
    EXPECT_FALSE(scan_source(text).targets_native) << text;
}

TEST(SourceScan, SeesPastWhatOnlyLooksLikeAComment) {
  for (const char* start :
       {"auto text = R\"(\n/*\n)\";", "auto text = u8R\"x(\" )\" /* )x\";", "#include <a/*b>\n",
        "auto text = \"/*\";", "auto text = R\"(\")\"; auto more = \"/*\";"}) {
    EXPECT_TRUE(scan_source(std::string(start) + " f(__TIMESTAMP__); /**/").may_expand_timestamp()) << start;
    EXPECT_FALSE(scan_source(std::string(start) + " /* __TIMESTAMP__ */").may_expand_timestamp()) << start;
  }
  const char* script = "case $1 in /*) ;; esac\n[ a -nt b ] && cat */flags";
  EXPECT_TRUE(scan_source(script, Language::Other).compares_times_in_shell);
}

TEST(SourceScan, PutsATimeMacroTogetherFromSeveralFiles) {
  SourceScan scan = scan_source("#define START __TI /* ME__ */");
  EXPECT_FALSE(scan.may_expand_clock());
  scan.merge(scan_source("JOIN(START, ME__)"));
  EXPECT_TRUE(scan.may_expand_clock());
  EXPECT_FALSE(scan.may_expand_timestamp());
}

TEST(PatternSearch, FindsWhatSpansChunks) {
  PatternSearch search({"needle", "nee!", "le"});
  for (const char* chunk : {"hay n", "e", "edle"}) search.feed(chunk);
  EXPECT_TRUE(search.has_found(0) && !search.has_found(1) && search.has_found(2));
}

}  // namespace
}  // namespace kiln
