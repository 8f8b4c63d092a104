#include <list>

#include "common/os/win32.h"
#include "daemon/server/listener.h"

namespace kiln {

// A pipe serves one connection. Several wait at once, so that a burst of launchers need not queue.
struct Listener::State {
  static constexpr int kWaitingPipes = 8;

  void accept() {
    const auto pipe =
        waiting.emplace(waiting.end(), strand.get_inner_executor(), win32::raw(endpoint.listen().release()));
    const auto on_end = [this, pipe](const asio::error_code& error) {
      LocalStream stream = std::move(*pipe);
      waiting.erase(pipe);
      if (!is_open) return;
      accept();
      if (!error && peer_is_this_user(descriptor_of(stream))) on_connection(std::move(stream));
    };
    asio::windows::overlapped_ptr operation(strand.get_inner_executor(),
                                            [this, on_end](const asio::error_code& error, size_t /*size*/) {
                                              asio::post(strand, [on_end, error] { on_end(error); });
                                            });
    const DWORD outcome =
        ConnectNamedPipe(pipe->native_handle(), operation.get()) != 0 ? ERROR_IO_PENDING : GetLastError();
    if (outcome == ERROR_IO_PENDING) {
      operation.release();
    } else {
      operation.complete(
          {outcome == ERROR_PIPE_CONNECTED ? 0 : static_cast<int>(outcome), asio::system_category()}, 0);
    }
  }

  Endpoint endpoint;
  Strand strand;
  std::function<void(LocalStream)> on_connection;
  std::list<LocalStream> waiting;
  bool is_open = true;
};

Listener::Listener(const Endpoint& endpoint, const Strand& strand,
                   std::function<void(LocalStream)> on_connection)
    : state_(new State{endpoint, strand, std::move(on_connection)}) {
  for (int count = 0; count < State::kWaitingPipes; ++count) state_->accept();
}

Listener::~Listener() = default;

bool Listener::is_open() const { return state_->is_open; }

void Listener::close() {
  state_->is_open = false;
  for (LocalStream& pipe : state_->waiting) pipe.close();
}

bool Listener::is_displaced() const { return !stat_file(state_->endpoint.daemon_lock_path()); }

Descriptor descriptor_of(LocalStream& stream) { return reinterpret_cast<Descriptor>(stream.native_handle()); }

}  // namespace kiln
