#include "client/farm/placement.h"

#include "client/deliver.h"
#include "client/farm/race.h"
#include "client/farm/survey.h"
#include "common/temporary_file.h"
#include "common/truncation.h"

namespace kiln {
namespace {

JobOutcome run_here(const Job& job, LocalRunner& local, const std::atomic<bool>& cancelled,
                    bool has_turn = false) {
  AccessLog log;
  TracedRun run = has_turn ? local.run_now(job, log, cancelled) : local.run(job, log, cancelled);
  return {std::move(run), log.take()};
}

std::optional<JobOutcome> take_over(const pb::RemoteRun& ran) {
  try {
    deliver(ran.hit(), Roots(Strings()));
  } catch (const std::exception&) {
    return std::nullopt;  // The compiler will say why it cannot write there.
  }
  const pb::Outputs& outputs = ran.hit().outputs();
  if (std::ranges::any_of(outputs.files(), is_truncated, &pb::OutputFile::path)) return std::nullopt;
  return JobOutcome{
      {.text = outputs.text(), .duration_us = outputs.compile_us(), .peak_bytes = ran.peak_bytes()},
      ran.trace(),
      true,
      "",
      ran.worker()};
}

}  // namespace

JobOutcome run_anywhere(const Job& job, LocalRunner& local, const std::atomic<bool>& cancelled) {
  Session& session = local.session();
  const bool sends_all = session.settings().jobs == 0;
  if (job.offer.probes_key().empty() || (job.offer.is_small() && !sends_all))
    return run_here(job, local, cancelled);
  if (!sends_all) {
    if (const auto turn = local.wait_for_turn(job.demand, cancelled, SlotClass::SpareNow))
      return run_here(job, local, cancelled, true);
  }
  const TemporaryFile spare(".i");
  std::optional<pb::Dispatch> dispatch = survey(job, local, spare.path(), cancelled);
  if (!dispatch) return run_here(job, local, cancelled);
  *dispatch->mutable_command() = job.command;
  *dispatch->mutable_offer() = job.offer;
  dispatch->set_program(job.line.program);
  dispatch->mutable_arguments()->Add(job.line.arguments.begin(), job.line.arguments.end());
  dispatch->mutable_scratch_outputs()->Add(job.scratch_outputs.begin(), job.scratch_outputs.end());
  dispatch->set_prefers_waiting(sends_all);

  Race race(job, local);
  const pb::Reply reply = session.dispatch(
      std::move(*dispatch), [&] { return cancelled || race.is_over(); },
      [&](bool is_late) { race.set_late(is_late); });
  if (reply.has_ran()) {
    race.call_off();
    if (std::optional<JobOutcome> outcome = take_over(reply.ran())) return std::move(*outcome);
  }
  std::optional<JobOutcome> raced = race.finish(cancelled);
  JobOutcome outcome = raced ? std::move(*raced) : run_here(job, local, cancelled);
  outcome.note = reply.note().empty() ? "the farm was late" : reply.note();
  const std::string& error = reply.declined().remote_error();
  if (!error.empty() && !outcome.run.failed()) {
    session.announce_once(
        "worker error " + session.settings().remote,
        "a step failed on a worker but not here: " + printable_line(error.substr(0, error.find('\n'))));
  }
  return outcome;
}

}  // namespace kiln
