#include "client/graph/graph_run.h"
#include "common/base/path_map.h"
#include "tests/fakes/launcher.h"

namespace kiln {
namespace {

// Steps are real shell scripts under the real observer. Only the daemon is a fake.
class Graphs : public LauncherTest {
 protected:
  pb::Step& add_step(const std::string& tool, const std::string& script) {
    pb::Step& step = *plan_.add_steps();
    step.set_tool(tool);
    step.set_label(tool);
    for (const std::string& word : Strings{"/bin/sh", "-c", "cd " + root_ + " && " + script})
      step.add_arguments(word);
    return step;
  }

  static std::string in_scratch(const char* name) { return join_path(kScratch, name); }

  // It writes its IR and then does `rest`. Its result can be found by that IR.
  pb::Step& add_step_with_cutoff(const std::string& rest) {
    pb::Step& step = add_step("full", "echo ir >" + in_scratch("ir") + "; " + rest);
    step.add_early_outputs(in_scratch("ir"));
    step.mutable_cutoff()->mutable_fingerprint()->set_tool("fingerprint");
    step.mutable_cutoff()->mutable_fingerprint()->add_outputs(in_scratch("ir"));
    step.mutable_cutoff()->mutable_from_ir()->set_tool("by IR");
    step.mutable_cutoff()->mutable_from_ir()->add_inputs(in_scratch("ir"));
    return step;
  }

  GraphOutcome run() {
    plan_.set_temporary_directory(root_);
    command_.add_environment("PATH=/bin:/usr/bin");
    AccessLog log;
    return run_graph(plan_, command_, session(), system_observers(), log);
  }

  Strings reported() const {
    Strings tools;
    for (const pb::Request& request : daemon_.requests(pb::Request::kReport))
      tools.push_back(request.report().command().step().tool() +
                      (request.report().failed() ? " failed" : ""));
    return tools;
  }

  pb::Plan plan_;
};

TEST_F(Graphs, AStepStartsOnceTheEarlyOutputsThatItNeedsAreClosed) {
  // The first cannot end before the second has run, which reads all that the first wrote.
  const std::string stub = in_scratch("stub");
  add_step("first",
           "{ echo one; sleep 0.1; echo two; } >" + stub + "; until [ -s copy ]; do sleep 0.01; done")
      .add_early_outputs(stub);
  add_step("second", "cat " + stub + " >copy").add_after_early_outputs(0);
  EXPECT_FALSE(run().whole.run.failed());
  EXPECT_EQ(read_file(root_ + "/copy", 100), "one\ntwo\n");
}

TEST_F(Graphs, EarlyOutputsOfAHitCountAndThoseOfAFailureDoNot) {
  daemon_.answer = [](const pb::Request& request) {
    pb::Reply reply = FakeDaemon::usual_answer(request);
    if (request.lookup().command().step().tool() == "stored") reply.mutable_hit();
    return reply;
  };
  add_step("stored", "exit 9").add_early_outputs(in_scratch("a"));
  pb::Step& failing = add_step("failing", "exit 4");
  failing.add_after_early_outputs(0);
  failing.add_early_outputs(in_scratch("b"));
  add_step("last", "touch ran").add_after_early_outputs(1);

  const GraphOutcome outcome = run();
  EXPECT_EQ(outcome.whole.run.exit_status, 4);
  EXPECT_EQ(outcome.last_step, "failing");
  EXPECT_FALSE(stat_file(root_ + "/ran"));
}

TEST_F(Graphs, AStepIsEndedOnceItsResultIsKnown) {
  daemon_.answer = [](const pb::Request& request) {
    pb::Reply reply = FakeDaemon::usual_answer(request);
    if (request.lookup().command().step().tool() == "by IR") reply.mutable_hit()->set_entry("entry by IR");
    return reply;
  };
  add_step_with_cutoff("sleep 1000");
  const GraphOutcome outcome = run();
  EXPECT_FALSE(outcome.whole.run.failed());
  EXPECT_EQ(reported(), Strings{"fingerprint"});
  const auto& entries = outcome.whole.report.step_entries();
  EXPECT_EQ(Strings(entries.begin(), entries.end()), Strings({"entry of fingerprint", "entry by IR"}));
}

TEST_F(Graphs, AStepWhoseResultIsNotKnownRunsOnce) {
  add_step_with_cutoff("echo >>runs");
  EXPECT_FALSE(run().whole.run.failed());
  EXPECT_EQ(reported(), Strings{"full"});
  EXPECT_EQ(read_file(root_ + "/runs", 100), "\n");
}

TEST_F(Graphs, AnEndedStepWhoseResultHasGoneLeavesItToTheCompiler) {
  daemon_.answer = [](const pb::Request& request) {
    pb::Reply reply = FakeDaemon::usual_answer(request);
    if (request.lookup().only_asks()) reply.mutable_hit();
    return reply;
  };
  add_step_with_cutoff("sleep 1000");
  EXPECT_THROW(run(), StepsFailed);
}

TEST_F(Graphs, AFailureCancelsLaterStepsUnreported) {
  add_step("first", "until [ -e started ]; do sleep 0.01; done; exit 2");
  add_step("second", "touch started; sleep 1000");
  EXPECT_EQ(run().whole.run.exit_status, 2);
  EXPECT_EQ(reported(), Strings{"first failed"});
}

}  // namespace

}  // namespace kiln
