#include <gtest/gtest.h>

#include "daemon/pipeline/entry_review.h"

namespace kiln {
namespace {

const Invocation kInvocation{.source = "../src/a.c",
                             .output = "out/a.c.o",
                             .arguments = {"-c", "../src/a.c", "-include", "all.h", "-MF", "deps/a.txt"}};

bool is_safe(const pb::Entry& entry) {
  pb::Command command;
  command.set_directory("/work/build");
  command.add_roots("/work");
  return is_safe_entry(entry, command, kInvocation);
}

pb::Entry entry_that_writes(const std::string& path) {
  pb::Entry entry;
  pb::OutputFile& file = *entry.mutable_outputs()->add_files();
  file.set_path(path);
  file.set_digest(std::string(16, 'x'));
  return entry;
}

TEST(EntryReview, TakesOnlyPathsThatTheCommandWouldWrite) {
  for (const char* path : {"/work/build/out/a.c.o", "/kiln-root/0/build/deps/a.txt",
                           "/work/build/out/a.c.dwo", "/work/build/a.d"})
    EXPECT_TRUE(is_safe(entry_that_writes(path))) << path;
  for (const char* path : {"/home/user/.profile", "/work/src/a.c", "/work/build/../src/a.c",
                           "/work/build/all.h", "/work/build/a.c", "/work/build/out/../../a.d",
                           "/work/build/out/b.d", "/kiln-root/0/../a.d", "out/a.c.o", ""})
    EXPECT_FALSE(is_safe(entry_that_writes(path))) << path;
}

TEST(EntryReview, RefusesListsThatDoNotAgree) {
  pb::Entry good = entry_that_writes("/work/build/out/a.c.o");
  pb::Directory& directory = *good.mutable_inputs()->add_directories();
  directory.set_path("/work");
  directory.set_files(std::string("a.h\0", 4));
  directory.set_digests(std::string(16, 'x'));
  directory.set_flags(std::string(1, pb::PLAIN));
  ASSERT_TRUE(is_safe(good));
  const std::vector<std::function<void(pb::Entry&, pb::Directory&)>> damages = {
      [](pb::Entry&, pb::Directory& facts) { facts.clear_files(); },
      [](pb::Entry&, pb::Directory& facts) { facts.clear_digests(); },
      [](pb::Entry&, pb::Directory& facts) { facts.set_flags(std::string(1, pb::TIMED)); },
      [](pb::Entry& entry, pb::Directory&) { entry.mutable_outputs()->mutable_files(0)->set_step_output(0); },
      [](pb::Entry& entry, pb::Directory&) { entry.mutable_outputs()->mutable_files(0)->clear_digest(); },
      [](pb::Entry& entry, pb::Directory&) { entry.clear_outputs(); }};
  for (const auto& damage : damages) {
    pb::Entry entry = good;
    damage(entry, *entry.mutable_inputs()->mutable_directories(0));
    EXPECT_FALSE(is_safe(entry)) << &damage - damages.data();
  }
}

}  // namespace
}  // namespace kiln
