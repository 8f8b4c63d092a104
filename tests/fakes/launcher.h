#pragma once

#include <mutex>

#include "client/link/session.h"
#include "client/observe/observer.h"
#include "tests/fakes/scratch.h"

namespace kiln {

// Answers with whatever the test's function returns, and keeps the requests.
class FakeDaemon final : public DaemonLink {
 public:
  std::optional<Answer> exchange(pb::Request& request, const Wait& /*wait*/) const override {
    std::unique_lock lock(mutex_);
    requests_.push_back(request);
    lock.unlock();
    if (request.has_slot()) return Answer{{}, open_directory("/")};
    return Answer{answer(request)};
  }

  std::vector<pb::Request> requests(pb::Request::KindCase kind) const {
    const std::lock_guard lock(mutex_);
    std::vector<pb::Request> found;
    std::ranges::copy_if(requests_, std::back_inserter(found),
                         [&](const pb::Request& one) { return one.kind_case() == kind; });
    return found;
  }

  // By default everything misses, and is then stored.
  static pb::Reply usual_answer(const pb::Request& request) {
    pb::Reply reply;
    if (request.has_lookup())
      reply.mutable_miss()->set_key("key of " + request.lookup().command().step().tool());
    if (request.has_report())
      reply.mutable_stored()->set_entry("entry of " + request.report().command().step().tool());
    return reply;
  }

  std::function<pb::Reply(const pb::Request&)> answer = usual_answer;

 private:
  mutable std::mutex mutex_;
  mutable std::vector<pb::Request> requests_;
};

// Calls the test's function in place of a process.
class FakeObserver final : public Observer {
 public:
  pb::ObserverKind kind() const override { return pb::HEADER_LISTING; }
  bool is_watching_us() const override { return false; }
  std::optional<ProcessResult> run(const ProcessSpec& process, AccessLog& /*log*/,
                                   const std::stop_token& stop) const override {
    ++runs;
    return act(process, stop);
  }

  std::function<std::optional<ProcessResult>(const ProcessSpec&, const std::stop_token&)> act =
      [](const ProcessSpec& /*process*/, const std::stop_token& /*stop*/) { return ProcessResult(); };
  mutable std::atomic<int> runs = 0;
};

// A launcher's session with both fakes.
class LauncherTest : public ScratchTest {
 protected:
  void SetUp() override {
    ScratchTest::SetUp();
    assignments_ = {"TMPDIR=" + root_};
    settings_.dir = root_;
    command_.set_directory(root_);
    environment_ = Environment(assignments_);
    session_ = std::make_unique<Session>(settings_, environment_, compiler_, daemon_);
  }

  Session& session() { return *session_; }

  Settings settings_;
  const CommandLine compiler_{"/made/up/cc", {"cc", "-c", "a.c"}};
  pb::Command command_;
  FakeDaemon daemon_;
  FakeObserver observer_;
  std::vector<const Observer*> observers_ = {&observer_};

 private:
  Strings assignments_;
  Environment environment_{assignments_};
  std::unique_ptr<Session> session_;
};

}  // namespace kiln
