#include "daemon/server.h"

#include <atomic>
#include <chrono>
#include <map>
#include <thread>

#include "common/machine_limits.h"
#include "common/paths.h"
#include "common/process.h"
#include "common/release.h"
#include "daemon/listener.h"
#include "daemon/pipeline/scheduler.h"
#include "daemon/service.h"

namespace kiln {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int kMaxOwnThreads = 1024;
constexpr size_t kMaxLeases = 10'000;

pb::Reply error_reply(const std::string& text) {
  pb::Reply reply;
  reply.set_error(text);
  return reply;
}

unsigned thread_count() { return std::clamp(std::thread::hardware_concurrency(), 4U, 32U); }

class Server {
 public:
  Server(Service& service, const Endpoint& endpoint, std::chrono::seconds idle_timeout)
      : service_(service),
        idle_timeout_(idle_timeout),
        listener_(endpoint, strand_, [this](LocalStream socket) {
          read_request(std::make_shared<Connection>(std::move(socket), *this));
        }) {}

  void run() {
    tick();
    signals_.async_wait([this](const asio::error_code& /*error*/, int /*signal*/) {
      was_signalled_ = true;
      shut_down();
    });
    std::vector<std::jthread> threads(thread_count() - 1);
    for (std::jthread& thread : threads) thread = std::jthread([this] { io_.run(); });
    io_.run();
    threads.clear();
    slow_work_.join();
    maintenance_.join();
    // `kiln stop` has waited already, and the next release's daemon is waiting for the store.
    const auto limit = Clock::now() + (was_signalled_ ? 60s : 1s);
    while (service_.farm_desk().is_uploading() && Clock::now() < limit) std::this_thread::sleep_for(20ms);
    for (; own_threads_ > 0; std::this_thread::sleep_for(5ms)) service_.farm_desk().close();
    service_.maintain();
  }

 private:
  struct Connection {
    Connection(LocalStream accepted, Server& owner) : socket(std::move(accepted)), server(owner) {
      ++server.active_;
    }
    ~Connection() {
      server.last_active_ = Clock::now();
      --server.active_;
    }

    LocalStream socket;
    Server& server;
    FrameHeader header{};
    std::string bytes;
    pb::Request request;
  };
  using Shared = std::shared_ptr<Connection>;

  void read_request(const Shared& connection) {
    const auto on_body = [this, connection](const asio::error_code& error, size_t /*size*/) {
      if (error) return;
      if (!connection->request.ParseFromString(std::exchange(connection->bytes, {})))
        return send(connection, error_reply("the daemon cannot read this request"));
      dispatch(connection);
    };
    const auto on_header = [connection, on_body](const asio::error_code& error, size_t /*size*/) {
      if (error) return;
      const size_t length = frame_length(connection->header);
      if (length > kMaxMessageSize) return send(connection, error_reply(std::string(kMessageTooLong)));
      // Beyond this, memory follows the bytes that arrive, and not those that are announced.
      connection->bytes.reserve(std::min<size_t>(length, 1 << 16));
      asio::async_read(connection->socket, asio::dynamic_buffer(connection->bytes, length), on_body);
    };
    asio::async_read(connection->socket, asio::buffer(connection->header), on_header);
  }

  void dispatch(const Shared& connection) {
    const pb::Request& request = connection->request;
    if (is_later(request.release(), release_) || (request.has_control() && request.control() == pb::STOP)) {
      // The socket is gone before the launcher hears, so it cannot reach this daemon again.
      asio::post(strand_, [this, connection] {
        shut_down();
        pb::Reply reply;
        reply.mutable_retiring();
        send(connection, reply);
      });
    } else if (request.has_lease()) {
      asio::post(strand_, [this, connection] { lend(connection); });
    } else if (request.has_dispatch() || request.lookup().has_farm() ||
               request.control() == pb::FINISH_UPLOADS) {
      answer_on_own_thread(connection);
    } else if (request.has_lookup() || request.has_plan() ||
               (request.has_control() && request.control() == pb::PING)) {
      send(connection, answer(request));
    } else {
      // On other threads, so that hits never wait behind compression.
      asio::post(slow_work_, [this, connection] {
        if (connection->request.has_report()) {
          answer_while_watching(*connection);
        } else {
          send(connection, answer(connection->request));
        }
        request_maintenance();
      });
    }
  }

  pb::Reply answer(const pb::Request& request, const Caller& caller = {}) {
    pb::Reply reply = service_.answer(request, caller);
    if (reply.has_error() || !reply.problem().empty()) exit_if_store_is_broken();
    return reply;
  }

  // Launchers then start another daemon and ask again. Even closing the index would write into what may
  // be that one's directory.
  void exit_if_store_is_broken() const {
    if (service_.store().abandon_if_broken()) std::_Exit(0);
  }

  void answer_while_watching(Connection& connection) {
    const LocalConnection socket = make_blocking(connection.socket);
    const bool may_cut_short = !connection.request.has_report();
    const Caller caller{[&] { return (may_cut_short && io_.stopped()) || socket.wait_for_message(0); },
                        [&](const pb::Reply& reply) { socket.send_message(reply.SerializeAsString()); }};
    caller.send(answer(connection.request, caller));
  }

  // These wait for the network, for as long as a step takes.
  void answer_on_own_thread(Shared connection) {
    const auto run = [this](Shared own) {
      answer_while_watching(*own);
      own.reset();
      --own_threads_;
    };
    try {
      if (++own_threads_ > kMaxOwnThreads)
        throw std::system_error(std::make_error_code(std::errc::device_or_resource_busy));
      std::thread(run, connection).detach();
    } catch (const std::system_error&) {
      --own_threads_;
      pb::Reply reply;
      reply.mutable_declined();
      if (connection->request.has_lookup()) {
        connection->request.mutable_lookup()->clear_farm();
        reply = answer(connection->request);
      }
      send(connection, reply);
    }
  }

  // The launcher sends nothing more, so the read ends when it closes the connection or dies.
  void lend(const Shared& connection) {
    if (borrowers_.size() >= max_leases_) {
      return send(connection, error_reply("the daemon's queue is full, at " + std::to_string(max_leases_) +
                                          " compiles and steps"));
    }
    const Scheduler::Id id =
        scheduler_.request(connection->request.lease(), [connection] { send(connection, {}); });
    if (connection->request.lease().slot().if_free() && !scheduler_.is_granted(id)) {
      scheduler_.release(id);
      pb::Reply reply;
      reply.mutable_declined();
      return send(connection, reply);
    }
    borrowers_[id] = connection;
    asio::async_read(connection->socket, asio::buffer(connection->header),
                     asio::bind_executor(strand_, [this, id, key = connection->request.lease().key()](
                                                      const asio::error_code& /*error*/, size_t /*size*/) {
                       if (scheduler_.is_granted(id)) service_.chronicle().note_ended(key);
                       borrowers_.erase(id);
                       scheduler_.release(id);
                     }));
  }

  // A build under Ctrl-Z must not hold up the others.
  void release_suspended_borrowers() {
    for (const auto& [id, connection] : borrowers_) {
      if (scheduler_.is_granted(id) && peer_is_suspended(descriptor_of(connection->socket))) {
        service_.chronicle().note_ended(connection->request.lease().key());
        scheduler_.release(id);
      }
    }
  }

  static void send(const Shared& connection, const pb::Reply& reply) {
    connection->bytes = frame(reply.SerializeAsString());
    asio::async_write(connection->socket, asio::buffer(connection->bytes),
                      [connection](const asio::error_code& /*error*/, size_t /*size*/) {});
  }

  void request_maintenance() {
    if (maintenance_requested_.exchange(true)) return;
    asio::post(maintenance_, [this] {
      maintenance_requested_ = false;
      service_.maintain();
    });
  }

  void tick() {
    if (listener_.is_displaced()) std::_Exit(0);
    exit_if_store_is_broken();
    if (idle_timeout_ != 0s && active_ == 0 && Clock::now() - last_active_.load() >= idle_timeout_ &&
        !service_.farm_desk().is_uploading() && !service_.site().is_watched())
      return shut_down();
    release_suspended_borrowers();
    request_maintenance();
    timer_.expires_after(1s);
    timer_.async_wait([this](const asio::error_code& error) {
      if (!error && listener_.is_open()) tick();
    });
  }

  void shut_down() {
    if (!listener_.is_open()) return;
    if (listener_.is_displaced()) std::_Exit(0);
    listener_.close();
    exit_if_store_is_broken();
    stop_when_quiet(Clock::now() + 2s);
  }

  void stop_when_quiet(Clock::time_point deadline) {
    if (static_cast<size_t>(active_) <= borrowers_.size() + own_threads_ || Clock::now() > deadline)
      return io_.stop();
    timer_.expires_after(2ms);
    timer_.async_wait([this, deadline](const asio::error_code& /*error*/) { stop_when_quiet(deadline); });
  }

  Service& service_;
  const std::chrono::seconds idle_timeout_;
  const pb::Release release_ = own_release();
  // Each holds a descriptor, and the store and lookups need some too.
  const size_t max_leases_ = std::min<uint64_t>(kMaxLeases, max_open_files() / 2);
  std::atomic<int> active_ = 0;
  std::atomic<int> own_threads_ = 0;
  std::atomic<bool> was_signalled_ = false;
  std::atomic<Clock::time_point> last_active_ = Clock::now();
  std::atomic<bool> maintenance_requested_ = false;

  asio::io_context io_;
  // Runs everything that touches the listener, the timer or the leases.
  Strand strand_ = asio::make_strand(io_);
  Listener listener_;
  asio::steady_timer timer_{strand_};
  asio::signal_set signals_{strand_, SIGTERM, SIGINT};
  Scheduler scheduler_;
  std::map<Scheduler::Id, Shared> borrowers_;
  asio::thread_pool slow_work_{thread_count()};
  asio::thread_pool maintenance_{1};
};

}  // namespace

int serve(const std::string& cache_directory, uint64_t idle_timeout_s, uint16_t http_port) {
  try {
    prepare_to_serve();
    const Endpoint endpoint(cache_directory);
    endpoint.prepare();
    // The daemon before this one may still be closing the store.
    const Handle lock = lock_within(endpoint.daemon_lock_path(), 4 * kSecondNs);
    if (!lock) throw std::runtime_error("another daemon holds " + endpoint.daemon_lock_path());
    remove_traces_of_daemons(std::string(parent_of(endpoint.daemon_lock_path())));
    Service service(cache_directory);
    Server server(service, endpoint, std::chrono::seconds(idle_timeout_s));
    try {
      if (http_port != 0) service.site().open(http_port);
    } catch (const std::exception&) {
      // Builds need the cache more than the port. `kiln dashboard` says what is wrong with it.
    }
    report_start("");
    server.run();
    return 0;
  } catch (const std::exception& error) {
    report_start(error.what());
    return 1;
  }
}

}  // namespace kiln
