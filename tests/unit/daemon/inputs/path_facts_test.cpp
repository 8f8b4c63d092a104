#include <chrono>
#include <thread>

#include "daemon/inputs/facts/path_facts.h"
#include "tests/fakes/scratch.h"

namespace kiln {
namespace {

using Rerouting = ScratchTest;

TEST_F(Rerouting, IsFoundForARenamedDirectoryThatHasLeftAgain) {
  const auto wait_for_next_tick = [] { std::this_thread::sleep_for(std::chrono::milliseconds(25)); };
  put("spare/v.h", "");
  wait_for_next_tick();
  const int64_t start = wall_clock_ns();
  wait_for_next_tick();

  const PathMap path_map(Strings{root_});
  PathFacts facts(path_map);
  facts.resolve(root_ + "/spare/v.h");
  EXPECT_EQ(facts.find_rerouting(start), std::nullopt);
  std::filesystem::rename(root_ + "/spare", root_ + "/first");
  facts.resolve(root_ + "/first/v.h");
  std::filesystem::rename(root_ + "/first", root_ + "/spare");
  EXPECT_EQ(facts.find_rerouting(start), root_ + "/first");
}

}  // namespace
}  // namespace kiln
