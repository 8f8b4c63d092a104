#include "daemon/inputs/files/file_watcher.h"
#include "tests/fakes/scratch.h"

namespace kiln {
namespace {

class FileWatcherTest : public ScratchTest {
 protected:
  uint64_t watch() {
    for (int check = 0; check < 10; ++check) {
      if (const auto ticket = watcher_.begin_check(claim_, root_, std::string("a.h\0", 4))) return *ticket;
    }
    ADD_FAILURE() << root_ << " cannot be watched";
    return 0;
  }

  bool vouches() {
    watcher_.catch_up();
    return watcher_.vouches_for(claim_);
  }

  FileWatcher watcher_;
  Digest claim_ = digest_of("claim");
};

TEST_F(FileWatcherTest, VouchesOnlyBetweenAConfirmedCheckAndAChange) {
  put("a.h", "1");
  const uint64_t ticket = watch();
  EXPECT_FALSE(vouches());
  watcher_.confirm(claim_, ticket);
  EXPECT_TRUE(vouches());
  put("a.h", "2");
  EXPECT_FALSE(vouches());
}

TEST_F(FileWatcherTest, AChangeDuringTheCheckVoidsItsTicket) {
  put("a.h", "1");
  const uint64_t ticket = watch();
  put("a.h", "2");
  watcher_.catch_up();
  watch();
  watcher_.confirm(claim_, ticket);
  EXPECT_FALSE(vouches());
}

}  // namespace
}  // namespace kiln
