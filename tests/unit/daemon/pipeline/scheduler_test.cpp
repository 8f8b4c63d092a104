#include "daemon/pipeline/scheduler.h"
#include "common/os/machine_limits.h"
#include "tests/fakes/scratch.h"

namespace kiln {
namespace {

class SchedulerTest : public testing::Test {
 protected:
  void want_slot(char name, uint64_t priority, uint64_t memory) {
    pb::Lease lease;
    lease.mutable_slot()->set_jobs(2);
    lease.mutable_slot()->set_memory(10);
    lease.mutable_slot()->mutable_demand()->set_priority(priority);
    lease.mutable_slot()->mutable_demand()->set_memory(memory);
    want(name, lease);
  }
  void want_key(char name, const std::string& key) {
    pb::Lease lease;
    lease.set_key(key);
    want(name, lease);
  }
  void want(char name, const pb::Lease& lease) {
    ids_[name] = scheduler_.request(lease, [this, name] { granted_ += name; });
  }
  bool borrow(char name, uint64_t memory) {
    pb::Lease::Slot wanted;
    wanted.set_memory(10);
    wanted.mutable_demand()->set_memory(memory);
    return scheduler_.lend_spare(wanted, [this, name] { recalled_ += name; }).has_value();
  }
  void release(std::string_view names) {
    for (const char name : names) scheduler_.release(ids_.at(name));
  }

  Scheduler scheduler_;
  std::map<char, Scheduler::Id> ids_;
  std::string granted_;
  std::string recalled_;
};

TEST_F(SchedulerTest, LendsHalfThePoolAtMostAndRecallsTheOldestFirst) {
  EXPECT_FALSE(borrow('w', 6));
  for (const char name : {'x', 'y', 'z'}) EXPECT_TRUE(borrow(name, 2));
  EXPECT_EQ(recalled_, "x");
  want_slot('a', 1, 7);
  EXPECT_EQ(granted_ + recalled_, "axy");
  EXPECT_FALSE(borrow('w', 4));
}

TEST_F(SchedulerTest, LendsNothingWhileABuildWaitsForSlots) {
  for (const char name : {'a', 'b'}) want_slot(name, 1, 1);
  want_slot('c', 0, 1);
  EXPECT_TRUE(borrow('x', 1));
  want_slot('d', 1, 1);
  EXPECT_FALSE(borrow('y', 1));
}

TEST_F(SchedulerTest, StartsTheLongestWaitingStepFirst) {
  for (const auto& [name, priority] : {std::pair('a', 1), {'b', 1}, {'c', 2}, {'d', 9}, {'e', 2}})
    want_slot(name, priority, 1);
  EXPECT_EQ(granted_, "ab");
  release("aa");
  EXPECT_EQ(granted_, "abd");
  release("bd");
  EXPECT_EQ(granted_, "abdce");
}

TEST_F(SchedulerTest, QueuesForMemoryAndRunsAGiantAlone) {
  want_slot('a', 1, 6);
  want_slot('b', 5, 50);
  want_slot('c', 1, 1);
  EXPECT_EQ(granted_, "a");
  release("a");
  EXPECT_EQ(granted_, "ab");
  release("b");
  EXPECT_EQ(granted_, "abc");
}

TEST_F(SchedulerTest, HandsAKeyOnPastWaitersThatLeft) {
  for (const char name : {'a', 'b', 'c'}) want_key(name, "key");
  want_key('x', "other");
  release("b");
  EXPECT_EQ(granted_, "ax");
  release("a");
  EXPECT_EQ(granted_, "axc");
}

using CgroupTest = ScratchTest;

TEST_F(CgroupTest, TheTightestLimitOfAnyParentCounts) {
  put("ci/cpu.max", "250000 100000\n");
  put("ci/memory.max", "max\n");
  put("ci/job/cpu.max", "max 100000\n");
  put("ci/job/memory.max", "4000\n");
  const MachineLimits limits = within_cgroups({64, 9000}, "0::/ci/job\n", root_);
  EXPECT_EQ(limits.cores, 3U);
  EXPECT_EQ(limits.memory, 4000U);
}

TEST_F(CgroupTest, ReadsVersionOneAsAContainerMountsIt) {
  put("cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
  put("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  put("memory/memory.limit_in_bytes", "9223372036854771712\n");
  const MachineLimits limits =
      within_cgroups({64, 9000}, "4:memory:/docker/1\n3:cpu,cpuacct:/docker/1\n", root_);
  EXPECT_EQ(limits.cores, 2U);
  EXPECT_EQ(limits.memory, 9000U);
}

}  // namespace
}  // namespace kiln
