#include "client/execute/local_runner.h"

#include <future>

#include "client/execute/scratch.h"
#include "common/os/program_search.h"

namespace kiln {

pb::Demand discovery_demand() {
  pb::Demand demand;
  demand.set_memory(100'000'000);
  demand.set_priority(UINT64_MAX);
  return demand;
}

LocalRunner::LocalRunner(const pb::Command& command, Session& session, Observers observers)
    : directory_(command.directory()),
      assignments_(command.environment().begin(), command.environment().end()),
      environment_(assignments_),
      session_(session),
      observers_(observers),
      tokens_(environment_) {}

std::string LocalRunner::find_program(const std::string& name) const {
  if (base_name(name) != name) return as_program_file(join_path(directory_, name));
  if (auto path = search_directories(environment_.search_path(directory_), name).found) return *path;
  throw std::runtime_error(name + " is not on PATH");
}

std::optional<LocalRunner::Turn> LocalRunner::wait_for_turn(const pb::Demand& demand,
                                                            const std::stop_token& cancelled,
                                                            SlotClass slot_class) {
  const bool may_wait = slot_class != SlotClass::SpareNow;
  std::optional<JobTokens::Token> token = tokens_.take(may_wait, cancelled);
  if (!token || cancelled.stop_requested()) return std::nullopt;
  Turn turn{std::move(*token), session_.wait_for_slot(demand, cancelled, slot_class)};
  if (cancelled.stop_requested() || (!turn.slot && !may_wait)) return std::nullopt;
  if (!turn.slot) turn.alone = std::unique_lock(alone_);
  return turn;
}

ProcessResult LocalRunner::run_now(const Job& job, AccessLog& log, const std::stop_token& cancelled) const {
  std::stop_source ending;
  const std::stop_callback on_cancel(cancelled, [&] { ending.request_stop(); });
  ProcessSpec process = process_for(job);
  // The observer's own thread must go on answering the process.
  std::future<void> reaction;
  process.on_early_outputs = [&] {
    reaction = std::async(std::launch::async, [&] {
      if (job.on_early_outputs()) ending.request_stop();
    });
  };

  ProcessResult run = run_observed(observers_, process, log, ending.get_token());
  run.ended_ns = wall_clock_ns();
  if (reaction.valid()) reaction.get();
  for (pb::Text& text : run.text) text.set_bytes(as_known_to_plan(text.bytes(), job.command.scratch()));
  return run;
}

ProcessResult LocalRunner::run(const Job& job, AccessLog& log, const std::stop_token& cancelled) {
  const std::optional<Turn> turn = wait_for_turn(job.demand, cancelled);
  return turn ? run_now(job, log, cancelled) : ProcessResult{.exit_status = 1};
}

ProcessSpec LocalRunner::process_for(const Job& job) const {
  const pb::Command& command = job.command;
  const auto& unobserved = job.miss->unobserved_programs();
  ProcessSpec process{job.line,
                      command.directory(),
                      assignments_,
                      command.directory() != directory_,
                      {unobserved.begin(), unobserved.end()},
                      job.miss->listing(),
                      as_seen_by_steps(job.output_file, command.scratch())};
  for (std::string& argument : process.line.arguments)
    argument = as_seen_by_steps(argument, command.scratch());
  if (!job.output_file.empty()) process.listing.set_format(pb::Listing::LINE_MARKERS);
  for (const std::string& path : command.step().early_outputs()) {
    if (job.on_early_outputs) process.early_outputs.push_back(as_seen_by_steps(path, command.scratch()));
  }
  return process;
}

}  // namespace kiln
