#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/files.h"

namespace kiln {

// Where the daemon of one user, cache directory and view of the file system listens.
class Endpoint {
 public:
  explicit Endpoint(const std::string& cache_directory);

  // Creates the directory that only this user can enter.
  void prepare() const;
  std::string socket_path() const { return directory_ + '/' + name_ + ".socket"; }
  // Held by the daemon until it exits.
  std::string daemon_lock_path() const { return directory_ + '/' + name_ + ".daemon"; }
  // Held by the launcher that is starting one.
  std::string start_lock_path() const { return directory_ + '/' + name_ + ".start"; }

  Handle listen() const;
  // Invalid if nothing listens. Every wait on the socket is limited to `timeout_ns`.
  Handle connect(int64_t timeout_ns) const;

 private:
  std::string directory_;
  std::string name_;
};

bool peer_is_this_user(int socket);
// As by Ctrl-Z.
bool peer_is_suspended(int socket);

inline constexpr uint32_t kMaxMessageSize = 128 << 20;
using FrameHeader = std::array<uint8_t, 4>;
uint32_t frame_length(const FrameHeader& header);
std::string frame(std::string_view message);

// These two fail if the peer has closed, and throw on a timeout.
bool send_message(const Handle& socket, std::string_view message);
std::optional<std::string> receive_message(const Handle& socket);
// False on a timeout.
bool wait_for_message(const Handle& socket, int64_t timeout_ns);

}  // namespace kiln
