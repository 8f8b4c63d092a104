#pragma once

#include <asio.hpp>
#include <utility>  // Asio 1.22 uses std::exchange without including it.

#include <functional>
#include <memory>

#include "common/os/local_socket.h"

namespace kiln {

#ifdef _WIN32
using LocalStream = asio::windows::stream_handle;
#else
using LocalStream = asio::local::stream_protocol::socket;
#endif
using Strand = asio::strand<asio::io_context::executor_type>;

// Takes the connections of this user's launchers. Every call, and `on_connection`, runs on the strand.
class Listener {
 public:
  Listener(const Endpoint& endpoint, const Strand& strand, std::function<void(LocalStream)> on_connection);
  ~Listener();

  bool is_open() const;
  // Afterwards no launcher can reach this daemon.
  void close();
  // Whether the cache directory was deleted, so that another daemon may own its paths.
  bool is_displaced() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

Descriptor descriptor_of(LocalStream& stream);

}  // namespace kiln
