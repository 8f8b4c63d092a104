#include <google/protobuf/io/coded_stream.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <stdexcept>

#include "common/digest.h"
#include "common/local_socket.h"
#include "common/text.h"

namespace kiln {
namespace {

// Processes share a daemon only if a path means the same file to them.
std::string name_of_file_system_view() {
  utsname system{};
  uname(&system);
  const Stamp root = stamp_of("/").value_or(Stamp{});
  const std::string view = std::string(system.nodename) + link_target("/proc/self/ns/mnt").value_or("") +
                           std::to_string(root.device) + ':' + std::to_string(root.inode);
  return digest_of(view).hex().substr(0, 16);
}

// An address holds about 100 bytes, so a longer path goes through its open directory.
struct Address {
  explicit Address(std::string path) {
    if (path.size() >= sizeof address.sun_path) {
      directory = open_directory(std::string(parent_of(path)));
      path = "/proc/self/fd/" + std::to_string(directory.get()) + '/' + std::string(base_name(path));
    }
    path.copy(address.sun_path, sizeof address.sun_path - 1);
  }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{.sun_family = AF_UNIX};
  Handle directory;
};

Handle new_socket() {
  Handle result(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!result) throw_errno("cannot create a socket");
  return result;
}

ucred peer_of(int socket) {
  ucred peer{.uid = static_cast<uid_t>(-1)};
  socklen_t size = sizeof peer;
  getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

void throw_if_timed_out() {
  if (errno == EAGAIN) throw std::runtime_error("the daemon does not answer");
}

bool receive(const Handle& socket, void* destination, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t length =
        TEMP_FAILURE_RETRY(recv(socket.get(), static_cast<char*>(destination) + done, size - done, 0));
    if (length < 0) throw_if_timed_out();
    if (length <= 0) return false;
    done += length;
  }
  return true;
}

}  // namespace

Endpoint::Endpoint(const std::string& cache_directory)
    : directory_(cache_directory + "/run-" + std::to_string(geteuid())), name_(name_of_file_system_view()) {}

void Endpoint::prepare() const {
  make_private_directory(directory_);
  if (!is_owned_by_this_user(directory_)) throw std::runtime_error(directory_ + " belongs to another user");
  if (chmod(directory_.c_str(), 0700) != 0) throw_errno("cannot protect " + directory_);
}

Handle Endpoint::listen() const {
  Handle listener = new_socket();
  unlink(socket_path().c_str());
  const Address address(socket_path());
  if (bind(listener.get(), address.get(), sizeof(sockaddr_un)) != 0 ||
      ::listen(listener.get(), SOMAXCONN) != 0) {
    throw_errno("cannot listen on " + socket_path());
  }
  return listener;
}

Handle Endpoint::connect(int64_t timeout_ns) const {
  Handle connection = new_socket();
  const timeval timeout{timeout_ns / kSecondNs, timeout_ns % kSecondNs / 1000};
  setsockopt(connection.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  setsockopt(connection.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  if (::connect(connection.get(), Address(socket_path()).get(), sizeof(sockaddr_un)) != 0) {
    throw_if_timed_out();
    return {};
  }
  if (!peer_is_this_user(connection.get())) {
    throw std::runtime_error("another user listens on " + socket_path());
  }
  return connection;
}

bool peer_is_this_user(int socket) { return peer_of(socket).uid == geteuid(); }

bool peer_is_suspended(int socket) {
  try {
    const std::string status = read_file("/proc/" + std::to_string(peer_of(socket).pid) + "/stat", 4096);
    return status.substr(status.rfind(')')).starts_with(") T");
  } catch (const std::exception&) {
    return false;
  }
}

uint32_t frame_length(const FrameHeader& header) {
  uint32_t length = 0;
  google::protobuf::io::CodedInputStream::ReadLittleEndian32FromArray(header.data(), &length);
  return length;
}

std::string frame(std::string_view message) {
  if (message.size() > kMaxMessageSize) throw std::runtime_error("a message is over the limit of 128 MiB");
  FrameHeader header{};
  google::protobuf::io::CodedOutputStream::WriteLittleEndian32ToArray(message.size(), header.data());
  return std::string(header.begin(), header.end()).append(message);
}

bool send_message(const Handle& socket, std::string_view message) {
  const std::string framed = frame(message);
  for (std::string_view rest = framed; !rest.empty();) {
    const ssize_t length = TEMP_FAILURE_RETRY(send(socket.get(), rest.data(), rest.size(), MSG_NOSIGNAL));
    if (length < 0) {
      throw_if_timed_out();
      return false;
    }
    rest.remove_prefix(length);
  }
  return true;
}

bool wait_for_message(const Handle& socket, int64_t timeout_ns) {
  pollfd waiting{socket.get(), POLLIN, 0};
  return poll(&waiting, 1, static_cast<int>(timeout_ns / 1'000'000)) > 0;
}

std::optional<std::string> receive_message(const Handle& socket) {
  FrameHeader header{};
  if (!receive(socket, header.data(), header.size()) || frame_length(header) > kMaxMessageSize) {
    return std::nullopt;
  }
  std::string answer(frame_length(header), '\0');
  if (!receive(socket, answer.data(), answer.size())) return std::nullopt;
  return answer;
}

}  // namespace kiln
