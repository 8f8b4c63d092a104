#include "daemon/server/waiters.h"

#include "common/os/log.h"
#include "common/os/machine_limits.h"
#include "daemon/pipeline/remote_executor.h"

namespace kiln {
namespace {

constexpr size_t kMaxLeases = 10'000;

bool is_memory_short() {
  constexpr double kSmallestShare = 0.125;
  return available_share_of_memory() < kSmallestShare;
}

pb::Reply progress() {
  pb::Reply reply;
  reply.mutable_progress();
  return reply;
}

}  // namespace

// Each lease holds a descriptor, and the store and lookups need some too.
Waiters::Waiters(Strand strand, EventLog& event_log)
    : strand_(std::move(strand)),
      event_log_(event_log),
      max_leases_(std::min<uint64_t>(kMaxLeases, max_open_files() / 2)) {}

void Waiters::keep_waiting(const SharedConnection& connection, std::function<void()> next) {
  connection->send_now(progress());
  asio::post(strand_, [this, connection, next = std::move(next)] {
    watch(connection);
    next();
  });
}

void Waiters::lend_slot(const SharedConnection& connection) {
  asio::post(strand_, [this, connection] {
    pb::Lease lease;
    *lease.mutable_slot() = connection->request.slot();
    watch(connection);
    if (!lend(*connection, lease, [connection] { connection->send_now({}); }) || holds_lease(*connection))
      return;
    if (!lease.slot().if_free()) return connection->send_now(progress());
    release(*connection);
    connection->send_now(declined(pb::Declined::BUSY, ""));
  });
}

void Waiters::lend_spare_memory(const SharedConnection& connection) {
  asio::post(strand_, [this, connection] {
    const auto recall = [connection] {
      asio::error_code ignored;
      std::ignore = connection->socket.close(ignored);
    };
    if (!is_memory_short())
      connection->lease = scheduler_.lend_spare(connection->request.spare_memory(), recall);
    if (connection->lease) watch(connection);
    connection->send_now(connection->lease ? pb::Reply() : declined(pb::Declined::BUSY, ""));
  });
}

void Waiters::recall_memory_if_short() {
  if (paused_tools() > 0 && is_memory_short()) scheduler_.recall_spare();
}

void Waiters::lend_key(const SharedConnection& connection, const std::string& key,
                       std::function<void()> on_grant) {
  pb::Lease lease;
  lease.set_key(connection->leased_key = key);
  lend(*connection, lease, std::move(on_grant));
}

void Waiters::release_suspended() {
  for (const SharedConnection& connection : watched_) {
    if (holds_lease(*connection) && peer_is_suspended(descriptor_of(connection->socket)))
      release(*connection);
  }
}

void Waiters::cancel_all() {
  for (const SharedConnection& connection : watched_) connection->ended.request_stop();
}

// The launcher sends nothing more, so the read ends when it closes the connection or dies.
void Waiters::watch(const SharedConnection& connection) {
  watched_.insert(connection);
  asio::async_read(
      connection->socket, asio::buffer(connection->header),
      asio::bind_executor(strand_, [this, connection](const asio::error_code& /*error*/, size_t /*size*/) {
        connection->ended.request_stop();
        release(*connection);
        watched_.erase(connection);
      }));
}

bool Waiters::lend(LauncherConnection& connection, const pb::Lease& lease, std::function<void()> on_grant) {
  if (scheduler_.size() >= max_leases_) {
    const std::string why =
        "the daemon's queue is full, at " + std::to_string(max_leases_) + " compiles and steps";
    log_line(why);
    connection.send_now(error_reply(why));
    return false;
  }
  connection.lease = scheduler_.request(lease, std::move(on_grant));
  return true;
}

bool Waiters::holds_lease(const LauncherConnection& connection) const {
  return connection.lease && scheduler_.is_granted(*connection.lease);
}

void Waiters::release(const LauncherConnection& connection) {
  if (holds_lease(connection)) event_log_.note_ended(connection.leased_key);
  if (connection.lease) scheduler_.release(*connection.lease);
}

}  // namespace kiln
