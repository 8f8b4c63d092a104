#include "daemon/worker/bot/leases.h"

#include <fmt/format.h>

#include "common/os/log.h"
#include "common/os/process.h"
#include "daemon/reapi/cas_client.h"
#include "daemon/worker/base/failure.h"

namespace kiln {
namespace {

// A payload is the action or its digest.
re::ExecuteResponse execute(Executor& executor, Job& job, const google::protobuf::Any& payload) {
  if (re::Action action; payload.UnpackTo(&action)) {
    job.action = std::move(action);
    job.action_digest = sha256_of(payload.value());
  } else if (!payload.UnpackTo(&job.action_digest)) {
    re::ExecuteResponse response;
    response.mutable_status()->set_code(grpc::INVALID_ARGUMENT);
    response.mutable_status()->set_message("the lease holds no action");
    return response;
  }
  return executor.execute(job);
}

std::string outcome_of(const re::ExecuteResponse& response) {
  if (response.status().code() == grpc::OK) return fmt::format("exit code {}", response.result().exit_code());
  return fmt::format("status {}, {}", response.status().code(), response.status().message());
}

// The server tries UNAVAILABLE again elsewhere, and passes these on to a client who cannot help them.
bool is_fault_of_this_worker(int code) {
  return code == grpc::CANCELLED || code == grpc::UNAUTHENTICATED || code == grpc::PERMISSION_DENIED;
}

bots::Lease run_lease(Executor& executor, SchedulerLink& link, const bots::Lease& lease,
                      std::stop_token cancellation) {
  const auto start = Connection::Clock::now();
  // A client that lasted longer would trust the server to still have outputs that it has since lost.
  CasClient blobs(link.connection, link.capabilities);
  Job job{.remote = &blobs, .cancellation = std::move(cancellation)};
  const re::ExecuteResponse response = execute(executor, job, lease.payload());
  const std::chrono::duration<double> time = Connection::Clock::now() - start;
  say_and_log(fmt::format("finished {} in {:.3f} s: {}", name_of(job.action_digest), time.count(),
                          outcome_of(response)));

  bots::Lease completed;
  completed.set_id(lease.id());
  completed.set_state(bots::COMPLETED);
  *completed.mutable_status() = response.status();
  if (is_fault_of_this_worker(response.status().code()))
    completed.mutable_status()->set_code(grpc::UNAVAILABLE);
  if (response.has_result()) pack_into(*completed.mutable_result(), response.result());
  return completed;
}

bool is_open(const bots::Lease& lease) {
  return lease.state() == bots::PENDING || lease.state() == bots::ACTIVE;
}

}  // namespace

LeaseList Leases::report() const {
  LeaseList leases;
  const auto add = [&](const std::string& id, bots::LeaseState state) {
    bots::Lease& lease = *leases.Add();
    lease.set_id(id);
    lease.set_state(state);
  };
  for (const auto& [id, task] : held_) {
    if (task->is_done) {
      *leases.Add() = task->completed;
    } else {
      add(id, bots::ACTIVE);
    }
  }
  for (const std::string& id : cancellations_to_confirm_) add(id, bots::CANCELLED);
  return leases;
}

bool Leases::follow(const LeaseList& reported, const LeaseList& reply,
                    const std::shared_ptr<SchedulerLink>& link) {
  bool has_changed = false;
  for (const bots::Lease& lease : reported) {
    const auto goes_on = [&](const bots::Lease& other) { return other.id() == lease.id() && is_open(other); };
    // A completed lease that the reply has open is a new attempt under the old name.
    if (is_open(lease) && std::ranges::any_of(reply, goes_on)) continue;
    has_changed |= held_.contains(lease.id());
    drop(lease.id());
  }
  cancellations_to_confirm_.clear();
  for (const bots::Lease& lease : reply) {
    if (lease.state() == bots::CANCELLED) cancellations_to_confirm_.push_back(lease.id());
    if (!is_open(lease) || held_.contains(lease.id())) continue;
    start(lease, link);
    has_changed = true;
  }
  std::erase_if(dropped_, [](const std::unique_ptr<Task>& task) { return task->is_done.load(); });
  return has_changed;
}

void Leases::start(const bots::Lease& lease, const std::shared_ptr<SchedulerLink>& link) {
  auto task = std::make_unique<Task>();
  task->link = link;
  task->thread = std::jthread([this, &task = *task, lease](std::stop_token cancellation) {
    task.completed = run_lease(executor_, *task.link, lease, std::move(cancellation));
    task.is_done = true;
    alarm_.ring();
  });
  held_[lease.id()] = std::move(task);
}

void Leases::drop(const std::string& id) {
  const Tasks::node_type node = held_.extract(id);
  if (!node) return;
  node.mapped()->thread.request_stop();
  dropped_.push_back(std::move(node.mapped()));
}

void Leases::hand_back() {
  for (const auto& [id, task] : held_) {
    if (task->thread.request_stop()) task->link->connection.cancel_all_calls();
  }
}

void Leases::drop_all() {
  while (!held_.empty()) drop(held_.begin()->first);
  cancellations_to_confirm_.clear();
}

bool Leases::is_any_running() const {
  return std::ranges::any_of(held_, [](const auto& entry) { return !entry.second->is_done; });
}

}  // namespace kiln
