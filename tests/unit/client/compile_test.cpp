#include "client/app/compile.h"
#include "common/formats/blob_file.h"
#include "tests/fakes/launcher.h"

namespace kiln {
namespace {

class Compiles : public LauncherTest {
 protected:
  // -1 if the bare compiler has yet to run.
  int status() {
    const Environment none((Strings()));
    testing::internal::CaptureStderr();
    const std::optional<Exit> exit = compile(command_, session(), observers_, Tlogs(compiler_, none, root_));
    printed_ = testing::internal::GetCapturedStderr();
    return exit.value_or(Exit{-1}).status;
  }

  pb::Reply hit_with(const std::string& object) {
    std::string packed;
    const Digest digest = compress_blob([&](const Sink& sink) { sink(object); }, object.size(),
                                        [&](std::string_view bytes) { packed += bytes; });
    put(blob_path("blobs", digest), packed);
    pb::Reply reply;
    reply.mutable_hit()->set_blob_directory(root_ + "/blobs");
    pb::OutputFile& file = *reply.mutable_hit()->mutable_outputs()->add_files();
    file.set_path(root_ + "/a.o");
    file.set_digest(digest.raw());
    return reply;
  }

  void let_compiler(int exit_status, const std::string& text, bool blames_observer = false) {
    observer_.act = [=](const ProcessSpec& /*process*/, const std::stop_token& /*stop*/) {
      ProcessResult result{.exit_status = exit_status, .may_be_observers_fault = blames_observer};
      pb::Text& piece = *result.text.Add();
      piece.set_is_stderr(true);
      piece.set_bytes(text);
      return result;
    };
  }

  std::vector<pb::Request> reports() const { return daemon_.requests(pb::Request::kReport); }

  std::string printed_;
};

TEST_F(Compiles, AHitTakesOneRequestAndRunsNothing) {
  daemon_.answer = [&](const pb::Request& /*request*/) { return hit_with("stored"); };
  EXPECT_EQ(status(), 0);
  EXPECT_EQ(read_file(root_ + "/a.o", 100), "stored");
  EXPECT_EQ(daemon_.requests(pb::Request::kLookup).size(), 1);
  EXPECT_TRUE(reports().empty());
  EXPECT_EQ(observer_.runs, 0);
}

TEST_F(Compiles, AMissIsLookedUpOnceRunInASlotAndReported) {
  let_compiler(0, "a warning");
  EXPECT_EQ(status(), 0);
  EXPECT_EQ(printed_, "a warning");
  ASSERT_EQ(daemon_.requests(pb::Request::kLookup).size(), 1);
  EXPECT_TRUE(daemon_.requests(pb::Request::kLookup)[0].lookup().takes_lease());
  EXPECT_EQ(daemon_.requests(pb::Request::kSlot).size(), 1);
  ASSERT_EQ(reports().size(), 1);
  EXPECT_EQ(reports()[0].report().miss().key(), "key of ");
  EXPECT_EQ(reports()[0].report().text(0).bytes(), "a warning");
}

TEST_F(Compiles, AHitWhoseBlobIsGoneIsTakenBackAndCompiled) {
  const pb::Reply hit = hit_with("stored");
  std::filesystem::remove_all(root_ + "/blobs");
  daemon_.answer = [&](const pb::Request& request) {
    return request.has_lookup() && !request.lookup().has_undelivered() ? hit
                                                                       : FakeDaemon::usual_answer(request);
  };
  EXPECT_EQ(status(), 0);
  EXPECT_EQ(observer_.runs, 1);
  EXPECT_FALSE(stat_file(root_ + "/a.o"));
}

TEST_F(Compiles, TheFirstObserverThatWorksIsUsedAndNamed) {
  FakeObserver refused;
  refused.act = [](const ProcessSpec& /*process*/, const std::stop_token& /*stop*/) { return std::nullopt; };
  observers_ = {&refused, &observer_};
  EXPECT_EQ(status(), 0);
  EXPECT_EQ(reports().at(0).report().trace().observer(), pb::HEADER_LISTING);

  observers_ = {&refused};
  EXPECT_EQ(status(), -1);
  EXPECT_EQ(reports().at(1).report().trace().gap(), pb::Trace::UNAVAILABLE);
}

TEST_F(Compiles, AFailureIsTheCompilersUnlessTheObserverMayBeAtFault) {
  let_compiler(3, "an error");
  EXPECT_EQ(status(), 3);
  EXPECT_EQ(printed_, "an error");
  EXPECT_TRUE(reports().at(0).report().failed());

  let_compiler(127, "not found", true);
  EXPECT_EQ(status(), -1);
  EXPECT_EQ(printed_, "");
}

TEST_F(Compiles, ADaemonThatFailsAfterTheLookupFailsNoCompile) {
  daemon_.answer = [](const pb::Request& request) {
    if (request.has_report()) throw std::runtime_error("gone");
    return FakeDaemon::usual_answer(request);
  };
  EXPECT_EQ(status(), 0);
  EXPECT_EQ(printed_, "kiln: compiling without the cache: gone\n");
}

}  // namespace

}  // namespace kiln
