#include <fcntl.h>
#include <sys/stat.h>

#include "daemon/service.h"
#include "tests/unit/made_up_compile.h"

namespace kiln {
namespace {

class Pipelines : public MadeUpCompile {
 protected:
  pb::Reply look_up(bool ignores_times = false) {
    pb::Request request;
    *request.mutable_lookup()->mutable_command() = command();
    request.mutable_lookup()->set_ignore_source_times(ignores_times);
    return service().answer(request);
  }

  std::string outcome() { return look_up().note(); }

  // Returns the note on it.
  std::string store() {
    pb::Request request;
    *report_.mutable_miss() = look_up().miss();
    *request.mutable_report() = report_;
    return service().answer(request).note();
  }

  void store_and_hit() {
    ASSERT_EQ(store(), "stored");
    ASSERT_EQ(outcome(), "hit");
  }

  void set_mtime(const std::string& name) const {
    const std::array<timespec, 2> times = {{{1000, 0}, {1000, 0}}};
    ASSERT_EQ(utimensat(AT_FDCWD, path_of(name).c_str(), times.data(), 0), 0);
  }

  void SetUp() override {
    MadeUpCompile::SetUp();
    make_private_directory(root_ + "-cache");
  }

  void TearDown() override {
    service_.reset();
    std::filesystem::remove_all(root_ + "-cache");
    MadeUpCompile::TearDown();
  }

 private:
  Service& service() { return service_ ? *service_ : service_.emplace(root_ + "-cache"); }

  std::optional<Service> service_;
};

TEST_F(Pipelines, AChangedOrNewFileMisses) {
  put("last/zoneinfo/a.so.h", "1");
  touch(front_end_, "first/zoneinfo/a.so.h");
  read(front_end_, "last/zoneinfo/a.so.h");
  store_and_hit();
  put("last/zoneinfo/a.so.h", "2");
  EXPECT_EQ(outcome(), "miss: changed_input (" + path_of("last/zoneinfo/a.so.h") + ')');
  put("last/zoneinfo/a.so.h", "1");
  EXPECT_EQ(outcome(), "hit");
  put("first/zoneinfo/a.so.h", "1");
  EXPECT_EQ(outcome(), "miss: changed_input (" + path_of("first") + ')');
}

TEST_F(Pipelines, ContentsThatChangedUnderAnUnchangedStampAreNotStored) {
  put("a.h", "now");
  read(front_end_, "a.h").set_digest(digest_of("then").raw());
  EXPECT_EQ(store(), "not stored: edited_during_compile (" + path_of("a.h") + ')');
}

TEST_F(Pipelines, AFailedLookIsNotRecordedAsAbsence) {
  touch(front_end_, "team/a.h").set_denied(true);
  EXPECT_TRUE(store().starts_with("not stored"));
}

TEST_F(Pipelines, AListingCountsWithTheKindsOfItsNames) {
  put("flags/a", "");
  read(start_script("wrapper", ""), "flags");
  store_and_hit();
  std::filesystem::remove(path_of("flags/a"));
  put("flags/a/b", "");
  EXPECT_EQ(outcome(), "miss: changed_input (" + path_of("flags") + ')');
}

TEST_F(Pipelines, AVariableCountsOnlyIfAScriptOrSpecsFileNamesIt) {
  start_script("wrapper", "exec gcc $mode $(printenv WRAP_$tool) \"$@\"");
  put("board.specs", "%:getenv(BOARD /include)");
  read(driver_, "board.specs");
  put("a.h", "#define UNRELATED 1");
  read(front_end_, "a.h");
  set_variable("BOARD", "one");
  store_and_hit();
  set_variable("UNRELATED", "1");
  EXPECT_EQ(outcome(), "hit");
  for (const std::string name : {"mode", "WRAP_CC"}) {
    set_variable(name, "1");
    EXPECT_EQ(outcome(), "miss: changed_environment (" + name + ')');
    set_variable(name, std::nullopt);
  }
  for (const auto& value : {std::optional<std::string>("two"), std::optional<std::string>()}) {
    set_variable("BOARD", value);
    EXPECT_EQ(outcome(), "miss: changed_environment (BOARD)");
  }
}

TEST_F(Pipelines, TheHomeDirectoryCountsOnceSettingsWereSoughtThere) {
  set_variable("HOME", root_);
  store_and_hit();
  set_variable("HOME", path_of("other"));
  EXPECT_EQ(outcome(), "hit");
  touch(driver_, "other/.config/compiler.cfg");
  command().add_arguments("-O1");
  store_and_hit();
  set_variable("XDG_CONFIG_HOME", "/elsewhere");
  EXPECT_EQ(outcome(), "miss: changed_environment (XDG_CONFIG_HOME)");
}

TEST_F(Pipelines, NoSettingIgnoresATimeThatDecides) {
  put("timed.cu", "");
  touch(start("/made/up/ptxas"), "timed.cu").add_inspectors(2);
  put("stamp", "");
  touch(start("/made/up/make"), "stamp").add_inspectors(3);
  store_and_hit();
  set_mtime("a.c");
  EXPECT_EQ(outcome(), "hit");
  set_mtime("timed.cu");
  EXPECT_FALSE(look_up().has_hit());
  EXPECT_TRUE(look_up(true).has_hit());
  set_mtime("stamp");
  EXPECT_FALSE(look_up(true).has_hit());
}

TEST_F(Pipelines, APastedTimestampIsNotFixedByTheEpoch) {
  set_variable("SOURCE_DATE_EPOCH", "0");
  touch(front_end_, "/etc/localtime");
  store_and_hit();
  put("a.h", "JOIN(__TIME, STAMP__)");
  read(front_end_, "a.h");
  command().add_arguments("-O1");
  EXPECT_EQ(store(), "not stored: time_macro");
}

TEST_F(Pipelines, AnObjectThatIsCutShortIsNotStored) {
  put("a.o", read_file("/proc/self/exe", size_t{1} << 30).substr(0, 4096));
  EXPECT_EQ(store(), "not stored: incomplete_output (a.o is cut short)");
}

TEST_F(Pipelines, TextThatSpellsTheCheckoutOtherwiseTiesTheResult) {
  command().add_roots(root_);
  pb::Text& text = *report_.add_text();
  text.set_bytes("file://" + path_of("a.c"));
  store_and_hit();
  const std::string other = root_ + "/other";
  put("other/a.c", "int a;");
  command().set_roots(0, other);
  command().set_directory(other);
  EXPECT_EQ(outcome(), "miss: changed_environment (" + std::string(kTiedToCheckout) + ')');
}

}  // namespace
}  // namespace kiln
