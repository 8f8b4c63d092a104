#include <gtest/gtest.h>

#include "client/graph/pause_point.h"
#include "common/os/files.h"
#include "tests/fakes/scratch.h"

namespace kiln {
namespace {

constexpr std::string_view kText = R"(# 0 "a.cu"
# 1 "big.h" 1
int big;
# 2 "a.cu" 2
using x;
# 1 "own.h" 1

# 1 "other.h" 1
int other;
# 2 "own.h" 2
int own;
# 4 "a.cu" 2
void the_first_of_much_code_in_this_file();
# 20 "a.cu" 3
void and_some_more_code_after_a_marker_of_its_own();
# 1 "last.h" 1
# 21 "a.cu" 2
)";

class PausePoint : public ScratchTest {
 protected:
  std::string_view after_editing(const std::string& name) {
    const std::string path = root_ + '/' + name;
    // Until its stamp is the newest.
    do {
      replace_file(path, "");
    } while (stat_file(path)->changed_ns <= newest_ns_);
    newest_ns_ = stat_file(path)->changed_ns;
    const std::string_view rest = kText.substr(pause_point_of(kText, PathMap(Strings()), root_));
    return rest.substr(0, rest.find('\n'));
  }

  int64_t newest_ns_ = 0;
};

TEST_F(PausePoint, IsWhereTheCodeOfTheLastEditedFileBegins) {
  EXPECT_EQ(after_editing("a.cu"), R"(# 4 "a.cu" 2)");
  EXPECT_EQ(after_editing("own.h"), R"(# 2 "own.h" 2)");
  EXPECT_EQ(after_editing("big.h"), R"(# 1 "big.h" 1)");
  EXPECT_EQ(after_editing("last.h"), R"(# 0 "a.cu")");
}

}  // namespace

}  // namespace kiln
