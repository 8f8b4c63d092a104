

#include <thread>

#include "daemon/server/listener.h"

namespace kiln {

struct Listener::State {
  void accept() {
    acceptor.async_accept(io, [this](const asio::error_code& error, LocalStream socket) {
      // Out of descriptors, the next try would fail at once too.
      if (error == asio::error::no_descriptors) std::this_thread::sleep_for(std::chrono::milliseconds(5));
      if (acceptor.is_open()) accept();
      if (!error && peer_is_this_user(socket.native_handle())) on_connection(std::move(socket));
    });
  }

  asio::io_context& io;
  asio::local::stream_protocol::acceptor acceptor;
  std::function<void(LocalStream)> on_connection;
  std::string path;
  uint64_t inode = 0;
};

Listener::Listener(const Endpoint& endpoint, const Strand& strand,
                   std::function<void(LocalStream)> on_connection)
    : state_(new State{strand.get_inner_executor().context(),
                       {strand, asio::local::stream_protocol(), endpoint.listen().release()},
                       std::move(on_connection),
                       endpoint.socket_path()}) {
  state_->inode = stat_file(state_->path).value_or(FileStat{}).inode;
  state_->accept();
}

Listener::~Listener() = default;

bool Listener::is_open() const { return state_->acceptor.is_open(); }

void Listener::close() {
  remove_file(state_->path);
  state_->acceptor.close();
}

bool Listener::is_displaced() const {
  return stat_file(state_->path).value_or(FileStat{}).inode != state_->inode;
}

Descriptor descriptor_of(LocalStream& stream) { return stream.native_handle(); }

}  // namespace kiln
