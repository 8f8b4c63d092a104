#include "daemon/inputs/review/trace_review.h"
#include "tests/fakes/made_up_compile.h"

namespace kiln {
namespace {

class TraceReview : public MadeUpCompile {
 protected:
  Result<ClassifiedTrace> review() const { return review_trace(report_, {.source = "a.c", .output = "a.o"}); }
  Reason refusal() const { return review() ? Reason::None : review().why().reason; }

  bool is_input(const std::string& name) const {
    const Result<ClassifiedTrace> classified = review();
    EXPECT_TRUE(classified) << classified.why().text();
    return classified && std::ranges::any_of(classified->inputs, [&](const pb::Access* access) {
             return access->path() == path_of(name);
           });
  }

  void forget_last_access() { report_.mutable_trace()->mutable_accesses()->RemoveLast(); }
};

TEST_F(TraceReview, NoNameExemptsAFile) {
  for (const char* name :
       {"zoneinfo/UTC", "locale/a.h", "gconv/a.h", "libz.so", "tmpxft_0001_a.h", "etc/localtime"}) {
    put(name, "");
    read(front_end_, name);
    EXPECT_TRUE(is_input(name)) << name;
  }
  EXPECT_FALSE(review()->gcc_read_the_clock);
}

TEST_F(TraceReview, TheTemporaryDirectoryIsExemptOnlyForTheCompilersOwnLooks) {
  put("tmp/other", "");
  set_variable("TMPDIR", path_of("tmp"));
  touch(driver_, "tmp");
  read(start("/made/up/nvcc"), "tmp");
  touch(front_end_, "tmp").set_only_resolved(true);
  EXPECT_FALSE(is_input("tmp"));
  for (const uint32_t lister : {driver_, start_script("wrapper", "")}) {
    read(lister, "tmp");
    EXPECT_TRUE(is_input("tmp"));
    forget_last_access();
  }
  start("/made/up/cc1", {"-I", path_of("tmp")});
  EXPECT_TRUE(is_input("tmp"));
}

TEST_F(TraceReview, TheWorkingDirectoryIsAnInput) {
  set_variable("PWD", root_);
  read(start_script("wrapper", ""), ".");
  EXPECT_TRUE(is_input("."));
}

TEST_F(TraceReview, AStalePwdIsNoInputUnlessItIsSearched) {
  put("old/a.h", "");
  set_variable("PWD", path_of("old"));
  touch(front_end_, "old");
  EXPECT_FALSE(is_input("old"));
  start("/made/up/cc1", {"-I" + path_of("old")});
  EXPECT_TRUE(is_input("old"));
}

TEST_F(TraceReview, TheTimeZoneMeansWhatItsReaderWantsWithIt) {
  set_variable("TZ", "Asia/Tokyo");
  set_variable("TZDIR", path_of("zones"));
  put("zones/Asia/Tokyo", "TZif");
  read(start("/made/up/cicc"), "zones/Asia/Tokyo");
  EXPECT_FALSE(is_input("zones/Asia/Tokyo"));
  read(front_end_, "zones/Asia/Tokyo");
  EXPECT_TRUE(is_input("zones/Asia/Tokyo") && review()->gcc_read_the_clock);
  read(start("/made/up/date"), "zones/Asia/Tokyo");
  EXPECT_EQ(refusal(), Reason::TimeMacro);
}

TEST_F(TraceReview, OnlyListedKernelPathsAreExempt) {
  for (const char* path : {"/dev/null", "/proc/self/maps", "/proc/12/exe", "/proc/sys/vm/overcommit_memory"})
    read(front_end_, path);
  touch(front_end_, "/proc/self/fd/3");
  EXPECT_FALSE(review()->read_about_processor);
  read(driver_, "/proc/cpuinfo");
  EXPECT_TRUE(review()->read_about_processor);
  for (const char* path : {"/proc/version", "/sys/class/dmi/id/product_name", "/proc/self/cwd/a.h",
                           "/proc/self/environ", "/dev/fd/3"}) {
    read(front_end_, path);
    EXPECT_EQ(refusal(), Reason::SpecialInput) << path;
    forget_last_access();
  }
  touch(driver_, "/dev/nvidia99");
  EXPECT_TRUE(is_input("/dev/nvidia99"));
}

TEST_F(TraceReview, RefusesALostWriteAndAnUnkeyedGpu) {
  start("/made/up/__nvcc_device_query");
  EXPECT_EQ(refusal(), Reason::SpecialInput);
  report_.set_lost_output("a write by ptxas failed");
  EXPECT_EQ(refusal(), Reason::IncompleteOutput);
}

}  // namespace
}  // namespace kiln
