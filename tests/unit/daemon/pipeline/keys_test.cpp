#include "daemon/compilers/driver/prefix_maps.h"
#include "daemon/compilers/registry/drivers.h"
#include "daemon/pipeline/command_key.h"
#include "daemon/remote/cache/redaction.h"
#include "tests/fakes/made_up_compile.h"

namespace kiln {
namespace {

class Keys : public MadeUpCompile {
 protected:
  Key key() { return *key_of(*parse_command(command()), digests_); }

  std::string parts(bool is_shared = false) {
    pb::Entry entry;
    *entry.mutable_key_parts() = key().parts;
    if (is_shared) redact_macros(entry);
    std::string text;
    for (const pb::KeyPart& part : entry.key_parts()) text += part.text() + ' ';
    return text;
  }

  // In the checkout `name`. The option may name it as ROOT.
  Digest key_in(const std::string& name, const std::string& option) {
    put(name + "/a.c", "");
    command().set_directory(path_of(name));
    command().clear_roots();
    command().add_roots(path_of(name));
    command().add_arguments(replace_all(option, "ROOT", path_of(name)));
    const Digest digest = key().digest;
    command().mutable_arguments()->RemoveLast();
    return digest;
  }

  FileDigests digests_;
};

TEST_F(Keys, ShowOnlyTheValuesOfKnownVariables) {
  command().add_extra_variables("LICENCE");
  set_variable("CPATH", "shown");
  for (const char* name : {"NIX_CONFIG", "CLANG_MIRROR_PASSWORD", "GCC_TOKEN", "NVCC_KEY", "LICENCE"}) {
    const Digest before = key().digest;
    set_variable(name, "secret");
    EXPECT_NE(key().digest, before) << name;
  }
  EXPECT_TRUE(has_text(parts(), "CPATH=shown") && !has_text(parts(), "secret")) << parts();
}

TEST_F(Keys, HideMacrosValuesFromASharedCache) {
  for (const char* word : {"-DA=secret", "-D", "B=secret", "-Wp,-DC=secret,-DD=secret", "-Xpreprocessor",
                           "-D", "-Xpreprocessor", "E=secret", "-DPLAIN", "-std=c11"})
    command().add_arguments(word);
  set_variable("NVCC_APPEND_FLAGS", "-O2 --define-macro F=secret");
  set_variable("CCC_OVERRIDE_OPTIONS", "+-DG=secret");
  EXPECT_TRUE(has_text(parts(), "-DA=secret"));
  const std::string shared = parts(true);
  EXPECT_FALSE(has_text(shared, "secret")) << shared;
  EXPECT_TRUE(has_text(shared, "-DA=#") && has_text(shared, "-DPLAIN -std=c11")) << shared;
}

TEST_F(Keys, HoldTheLaunchersNameForItsDirectory) {
  const Digest plain = key().digest;
  set_variable("PWD", "/stale");
  EXPECT_EQ(key().digest, plain);
  command().set_directory_alias("/proc/self/cwd");
  EXPECT_NE(key().digest, plain);
}

TEST_F(Keys, AreSharedUnlessAMapLeavesPartOfTheCheckoutsName) {
  for (const char* option : {"-IROOT/include", "-ffile-prefix-map=ROOT=.", "-fmacro-prefix-map=/usr=x"})
    EXPECT_EQ(key_in("one", option), key_in("two", option)) << option;
  const std::string above = "-ffile-prefix-map=" + root_ + "=.";
  EXPECT_NE(key_in("one", above), key_in("two", above));
}

TEST_F(Keys, PrefixMapsSpareSiblingsAndYieldToTheBuilds) {
  put("app/a.c", "");
  put("app-deps/a.h", "");
  const auto maps = [&](const Strings& arguments, const std::string& directory) {
    std::string text;
    for (const std::string& option :
         prefix_map_options({.arguments = arguments}, PathMap(Strings{path_of("app")}), path_of(directory)))
      text += replace_all(option, root_, "") + ' ';
    return text;
  };
  const std::string for_macros = "-fmacro-prefix-map=/app/=/kiln-root/0/ ";
  const std::string for_debugging = "-fdebug-prefix-map=/app/=/kiln-root/0/ ";
  EXPECT_EQ(maps({}, "app/build"), for_macros + for_debugging);
  EXPECT_EQ(maps({}, "app"), "-fdebug-prefix-map=/app=/kiln-root/0 -fdebug-prefix-map=/app-deps=/app-deps " +
                                 for_macros + for_debugging);
  EXPECT_EQ(maps({"-Wp,-fmacro-prefix-map=" + path_of("app/src") + "=."}, "app/build"), for_debugging);
  for (const std::string& option :
       {"-ffile-prefix-map=" + root_ + "=.", std::string("--coverage"), std::string("-fprofile-generate")})
    EXPECT_EQ(maps({option}, "app"), "") << option;
}

}  // namespace
}  // namespace kiln
