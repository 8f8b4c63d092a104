#include <gtest/gtest.h>

#include "daemon/pipeline/entry_comparison.h"

namespace kiln {
namespace {

pb::Entry entry_for(const char* cpu) {
  pb::Entry entry;
  pb::KeyPart& part = *entry.add_key_parts();
  part.set_name("cpu");
  part.set_text(cpu);
  return entry;
}

TEST(Changes, NameAnotherProcessorAndSurviveAMalformedEntry) {
  pb::Entry strangers = entry_for("one");
  pb::Directory& directory = *strangers.mutable_inputs()->add_directories();
  directory.set_files(std::string("a\0b\0", 4));
  directory.set_flags("\x02\x02\x02\x02");
  directory.set_digests(std::string(17, 'x'));
  const Changes changes =
      changes_between(strangers, entry_for("two"), "/a.c", PathMap(Strings()), PathMap(Strings()));
  ASSERT_EQ(changes.size(), 1);
  EXPECT_EQ(changes[0].kind() + ' ' + changes[0].before() + ' ' + changes[0].after(), "machine one two");
}

}  // namespace
}  // namespace kiln
