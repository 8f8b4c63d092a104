#include <thread>

#include "client/graph/graph_run.h"
#include "common/base/path_map.h"
#include "tests/fakes/launcher.h"

namespace kiln {
namespace {

// Steps are real shell scripts under the real observer. Only the daemon and front ends are fakes.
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

  // It reads the id that the step before it writes, only after `before`.
  pb::Step& add_step_with_late_input(const std::string& before) {
    pb::Step& step = add_step("late", before + "; cat " + in_scratch("id.1") + " >>seen");
    step.mutable_late_input()->set_original(in_scratch("id"));
    step.mutable_late_input()->set_path(in_scratch("id.1"));
    return step;
  }

  // It parses, writes its IR unless it is ended, and then writes its PTX.
  void add_front_end(const std::function<void()>& after_parsing = [] {}) {
    pb::Step& step = add_step("full", "");
    step.set_parsed_input(in_scratch("input"));
    step.add_early_outputs(in_scratch("stub"));
    step.mutable_cutoff()->add_extra_arguments("-keep");
    step.mutable_cutoff()->mutable_from_ir()->set_tool("by IR");
    step.mutable_cutoff()->mutable_from_ir()->add_inputs(in_scratch("ir"));
    observer_.act = [this, after_parsing](const ProcessSpec& process, const std::stop_token& /*stop*/) {
      if (!process.front_end) return ProcessResult();
      replace_file(in_scratch("stub"), "stub");
      if (process.front_end->on_parsed()) return ProcessResult();
      after_parsing();
      back_ends_ += process.front_end->on_ir() ? 0 : 1;
      return ProcessResult();
    };
    used_ = observers_;
  }

  void let_hit(const std::string& tool) {
    daemon_.answer = [tool](const pb::Request& request) {
      pb::Reply reply = FakeDaemon::usual_answer(request);
      if (request.lookup().command().step().tool() == tool) reply.mutable_hit()->set_entry("stored " + tool);
      return reply;
    };
  }

  GraphOutcome run() {
    plan_.set_temporary_directory(root_);
    command_.add_environment("PATH=/bin:/usr/bin");
    AccessLog log;
    return run_graph(plan_, command_, session(), used_, log);
  }

  Strings reported() const {
    Strings tools;
    for (const pb::Request& request : daemon_.requests(pb::Request::kReport))
      tools.push_back(request.report().command().step().tool() +
                      (request.report().failed() ? " failed" : ""));
    return tools;
  }

  pb::Plan plan_;
  Observers used_ = system_observers();
  int back_ends_ = 0;
};

TEST_F(Graphs, AStepStartsBesideTheProducerOfItsLateInputAndIsHeldThere) {
  // The producer cannot end before the other has started, and writes the id in two parts.
  add_step("producer", "{ echo one; until [ -e started ]; do sleep 0.01; done; sleep 0.1; echo two; } >" +
                           in_scratch("id"));
  add_step_with_late_input("touch started");
  EXPECT_FALSE(run().whole.run.failed());
  EXPECT_EQ(read_file(root_ + "/seen", 100), "one\ntwo\n");
  EXPECT_EQ(reported(), Strings({"producer", "late"}));
}

TEST_F(Graphs, AStepThatMakesAWrongInputOfItsOwnRunsAgain) {
  add_step("producer", "until [ -e started ]; do sleep 0.01; done; echo right >" + in_scratch("id"));
  add_step_with_late_input("[ $0 != own ] || echo wrong >" + in_scratch("id.1") + "; touch started")
      .mutable_late_input()
      ->add_to_make_own("own");
  EXPECT_FALSE(run().whole.run.failed());
  EXPECT_EQ(read_file(root_ + "/seen", 100), "wrong\nright\n");
  EXPECT_TRUE(daemon_.requests(pb::Request::kReport).at(1).report().made_wrong_input());
}

TEST_F(Graphs, AStepThatStartedEarlyIsEndedIfItHitsAfterAll) {
  let_hit("late");
  add_step("producer", "until [ -e started ]; do sleep 0.01; done; echo id >" + in_scratch("id"));
  add_step_with_late_input("touch started seen");
  const GraphOutcome outcome = run();
  EXPECT_EQ(outcome.whole.report.step_entries(1), "stored late");
  EXPECT_EQ(read_file(root_ + "/seen", 100), "");
  EXPECT_EQ(reported(), Strings{"producer"});
}

TEST_F(Graphs, AStepThatStartedEarlyIsEndedIfItsProducerFails) {
  add_step("producer", "until [ -e started ]; do sleep 0.01; done; exit 3");
  add_step_with_late_input("touch started");
  EXPECT_EQ(run().whole.run.exit_status, 3);
  EXPECT_EQ(reported(), Strings{"producer failed"});
}

TEST_F(Graphs, AStepStartsOnceTheEarlyOutputsThatItNeedsAreWritten) {
  add_front_end([&] {
    while (observer_.runs < 2) std::this_thread::yield();
  });
  add_step("second", "").add_after_early_outputs(0);
  EXPECT_FALSE(run().whole.run.failed());
}

TEST_F(Graphs, EarlyOutputsThatChangeLaterLeaveItToTheCompiler) {
  add_front_end([] { replace_file(in_scratch("stub"), "longer stub"); });
  EXPECT_THROW(run(), StepsFailed);
}

TEST_F(Graphs, EarlyOutputsOfAHitCountAndThoseOfAFailureDoNot) {
  let_hit("stored");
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
  let_hit("by IR");
  add_front_end();
  EXPECT_FALSE(run().whole.run.failed());
  EXPECT_EQ(back_ends_, 0);
  const pb::Report report = daemon_.requests(pb::Request::kReport).at(0).report();
  EXPECT_TRUE(report.has_cut_off_us());
  EXPECT_EQ(report.step_entries(0), "stored by IR");
}

TEST_F(Graphs, AStepWhoseResultIsNotKnownRunsOnce) {
  add_front_end();
  EXPECT_FALSE(run().whole.run.failed());
  EXPECT_EQ(observer_.runs, 1);
  EXPECT_EQ(back_ends_, 1);
  EXPECT_FALSE(daemon_.requests(pb::Request::kReport).at(0).report().has_cut_off_us());
}

TEST_F(Graphs, AFailureCancelsLaterStepsUnreported) {
  add_step("first", "until [ -e started ]; do sleep 0.01; done; exit 2");
  add_step("second", "touch started; sleep 1000");
  EXPECT_EQ(run().whole.run.exit_status, 2);
  EXPECT_EQ(reported(), Strings{"first failed"});
}

}  // namespace

}  // namespace kiln
