#include "common/config/settings.h"
#include "tests/fakes/scratch.h"

namespace kiln {
namespace {

class SettingsTest : public ScratchTest {
 protected:
  Settings load(Strings variables = {}) const {
    variables.push_back("HOME=" + root_);
    return load_settings(Environment(variables), "/work");
  }

  std::string error_for(const std::string& contents) const {
    put(".config/kiln/kiln.toml", contents);
    try {
      load();
    } catch (const std::runtime_error& error) {
      return error.what();
    }
    return "no error";
  }
};

TEST_F(SettingsTest, LaterSourcesWin) {
  EXPECT_EQ(load().dir, root_ + "/.cache/kiln");
  put(".config/kiln/kiln.toml", "dir = '~/big disk'\nmax_size = '1G'\nrecache = true");
  EXPECT_EQ(load().max_size, 1'000'000'000U);
  put("big disk/kiln.toml", "max_size = '2G'");
  EXPECT_EQ(load().max_size, 2'000'000'000U);
  EXPECT_EQ(load({"KILN_MAX_SIZE=1.5 kiB"}).max_size, 1536U);
  EXPECT_FALSE(load({"KILN_RECACHE=0"}).recache);
  EXPECT_EQ(load({"KILN_DIR=./cache/"}).dir, "/work/cache");
}

TEST_F(SettingsTest, ReadsAFileAsWindowsSavesIt) {
  put(".config/kiln/kiln.toml",
      "\xEF\xBB\xBF Max_Size = ' 5 gb '\r\nextra_variables = ['A', 'B']\r\nlog = '/é.log'\r\n");
  const Settings settings = load();
  EXPECT_EQ(settings.max_size, 5'000'000'000U);
  EXPECT_EQ(settings.extra_variables, (Strings{"A", "B"}));
  EXPECT_EQ(settings.log, "/é.log");
}

TEST_F(SettingsTest, AnErrorNamesTheFileTheKeyAndWhatIsAllowed) {
  const std::pair<const char*, const char*> cases[] = {
      {"\nmax_size = 'lots'", ":2: max_size cannot be 'lots'; allowed: a size with its unit"},
      {"max_size = 5", ":1: max_size cannot be '5'"},
      {"max_size = '-1G'", ":1: max_size cannot be '-1G'"},
      {"disable = 1.5", ":1: disable cannot be '1.5'; allowed: true or false"},
      {"maxsize = '1G'", ":1: unknown key 'maxsize'; allowed: dir, max_size"},
      {"log = 'a'\nLOG = 'b'", ":1: log is set twice"},
      {"max_size = 5G", ":1: "},
  };
  for (const auto& [contents, expected] : cases) {
    const std::string error = error_for(contents);
    EXPECT_TRUE(error.starts_with(root_ + "/.config/kiln/kiln.toml" + expected)) << error;
  }
}

TEST_F(SettingsTest, AKeyTooDeepForTheStackIsAnError) {
  std::string key = "a";
  while (key.size() < 900'000) key += ".a";
  EXPECT_TRUE(error_for(key + " = 1").ends_with("kiln.toml: it has over 2000 dots"));
}

}  // namespace
}  // namespace kiln
