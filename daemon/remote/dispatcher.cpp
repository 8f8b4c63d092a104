#include "daemon/remote/dispatcher.h"

#include <array>
#include <future>

#include "common/environment.h"
#include "daemon/compilers/remote_commands.h"
#include "daemon/model/key.h"
#include "daemon/remote/remote_run.h"

namespace kiln {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr uint64_t kSmallStepUs = 150'000;

// A short C++ source can still instantiate a great deal.
bool looks_small(const pb::Command& command, const Invocation& invocation) {
  constexpr uint64_t kSmallSourceBytes = 8 << 10;
  if (command.has_step()) return command.step().tool() == "fatbinary";
  return contains(std::array{".c", ".s", ".S"}, extension_of(invocation.source)) &&
         stamp_of(join_path(command.directory(), invocation.source)).value_or(Stamp{}).size <
             kSmallSourceBytes;
}

std::string probes_key(const pb::Command& command, std::vector<Strings> probes) {
  KeyBuilder key;
  const Environment environment(command.environment());
  for (const char* name : {"PATH", "LD_LIBRARY_PATH", "LANG", "LC_ALL"})
    key.add(name, environment.value_or(name, ""));
  // A probe on Windows has the compile's own arguments.
  if (kIsWindows) probes = {{command.compiler(), command.step().tool()}};
  for (const Strings& probe : probes) {
    for (const std::string& word : probe) key.add("word", word);
  }
  return key.finish().hex();
}

}  // namespace

// Decides from the outside whether an execution is late or hopeless.
class Dispatcher::Watch {
 public:
  enum class Verdict { OnTime, Late, Hopeless };

  Watch(Dispatcher& owner, Farm& farm, const pb::Dispatch& dispatch)
      : owner_(owner), farm_(farm), dispatch_(dispatch) {}

  Verdict judge(Execution::Stage stage, Clock::duration age) {
    const std::chrono::microseconds expected(dispatch_.offer().expected_us());
    if (stage == Execution::Stage::Queued) {
      if (age > 7 * farm_.timeout() && time_since_work(false) > 7 * farm_.timeout()) return give_up();
      return age > 1s && !dispatch_.prefers_waiting() ? Verdict::Late : Verdict::OnTime;
    }
    if (stage == Execution::Stage::Running) {
      time_since_work(true);
      return age > (expected == 0s ? 60s : 2 * expected + 3s) ? Verdict::Late : Verdict::OnTime;
    }
    if (age < std::max<Clock::duration>(expected, 4 * farm_.timeout())) return Verdict::OnTime;
    farm_.tell("slow", "the link to " + farm_.settings().url() + " is slow, so steps run here too");
    return Verdict::Late;
  }

  void note_work() { time_since_work(true); }

 private:
  Clock::duration time_since_work(bool is_at_work) {
    const std::lock_guard lock(owner_.mutex_);
    Clock::time_point& last = owner_.last_at_work_[farm_.settings().url()];
    if (is_at_work) last = Clock::now();
    return Clock::now() - last;
  }

  // BuildGrid keeps an action that suits none of its workers queued, without a word.
  Verdict give_up() {
    farm_.pause(toolchain_activity(dispatch_.offer()), 1min);
    farm_.tell("no worker", "no worker of " + farm_.settings().url() + " takes steps of " +
                                dispatch_.program() + ", so they run here: all are busy or gone" +
                                (dispatch_.farm().send_toolchain()
                                     ? ""
                                     : ", or none has the same toolchain (see KILN_SEND_TOOLCHAIN)"));
    return Verdict::Hopeless;
  }

  Dispatcher& owner_;
  Farm& farm_;
  const pb::Dispatch& dispatch_;
};

std::optional<pb::Offer> Dispatcher::offer(Farm& farm, const pb::Command& command,
                                           const Invocation& invocation, uint64_t expected_us) {
  const std::optional<RemoteCommands> commands =
      farm.executor() == nullptr ? std::nullopt : remote_commands(command, invocation);
  if (!commands) return std::nullopt;
  pb::Offer offer;
  offer.set_probes_key(probes_key(command, commands->probes));
  if (farm.is_paused(toolchain_activity(offer))) return std::nullopt;
  if (!needs_.knows(offer.probes_key())) {
    for (const Strings& probe : commands->probes)
      offer.add_probes()->mutable_arguments()->Add(probe.begin(), probe.end());
  }
  if (!commands->scan.empty())
    offer.mutable_scan()->mutable_arguments()->Add(commands->scan.begin(), commands->scan.end());
  offer.set_expected_us(expected_us);
  offer.set_is_small(expected_us == 0 ? looks_small(command, invocation) : expected_us < kSmallStepUs);
  return offer;
}

pb::Reply Dispatcher::dispatch(Farm& farm, const pb::Dispatch& dispatch, const Invocation& invocation,
                               const Caller& caller) {
  if (dispatch.has_probed()) needs_.learn_from_probes(dispatch.offer().probes_key(), dispatch.probed());
  Execution execution;
  std::future<pb::Reply> outcome = std::async(std::launch::async, [&] {
    return RemoteRun{dispatch, invocation, farm, store_, files_, hashes_, needs_, execution}.run();
  });
  Watch watch(*this, farm, dispatch);
  for (bool was_late = false; outcome.wait_for(50ms) != std::future_status::ready;) {
    const auto [stage, age] = execution.stage_and_its_age();
    const Watch::Verdict verdict = watch.judge(stage, age);
    if (verdict == Watch::Verdict::Hopeless || caller.has_left()) {
      execution.abandon();
      break;
    }
    const bool is_late = verdict == Watch::Verdict::Late;
    if (std::exchange(was_late, is_late) == is_late) continue;
    pb::Reply progress;
    progress.set_is_late(is_late);
    for (std::string& notice : farm.take_notices()) progress.add_notices(std::move(notice));
    caller.send(progress);
  }
  pb::Reply reply = outcome.get();
  if (reply.has_ran()) watch.note_work();
  return reply;
}

}  // namespace kiln
