#include "common/os/log.h"
#include "common/os/files.h"
#include "tests/fakes/scratch.h"

namespace kiln {
namespace {

class Logs : public ScratchTest {
 protected:
  void SetUp() override {
    ScratchTest::SetUp();
    open_log(root_ + "/log");
  }
  void TearDown() override {
    open_log("");
    ScratchTest::TearDown();
  }
  std::string text(const char* name = "/log") const { return read_file(root_ + name, 2 * kMaxLogBytes); }
};

TEST_F(Logs, AFailureIsOneLineHoweverOftenItRepeats) {
  for (int count = 0; count < 3; ++count)
    log_failure_of("save", [] { throw std::runtime_error("no\nroom"); });
  EXPECT_EQ(text().substr(text().find(' ')), " cannot save: no room\n");
}

TEST_F(Logs, KeepTheLatestLinesWithinTheirLimit) {
  for (int number = 0; number < 5000; ++number) log_line(std::string(300, 'x') + std::to_string(number));
  EXPECT_TRUE(text().ends_with("x4999\n"));
  EXPECT_EQ(list_directory(root_).size(), 2);
  for (const char* name : {"/log", "/log.old"}) EXPECT_LT(text(name).size(), kMaxLogBytes + 500);
}

}  // namespace

}  // namespace kiln
