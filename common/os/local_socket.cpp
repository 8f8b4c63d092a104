#include "common/os/local_socket.h"

#include <bit>
#include <stdexcept>

namespace kiln {

static_assert(std::endian::native == std::endian::little);

uint32_t frame_length(const FrameHeader& header) { return std::bit_cast<uint32_t>(header); }

std::string frame(std::string_view message) {
  if (message.size() > kMaxMessageSize) throw std::runtime_error(std::string(kMessageTooLong));
  const auto header = std::bit_cast<FrameHeader>(static_cast<uint32_t>(message.size()));
  return std::string(header.begin(), header.end()).append(message);
}

bool LocalConnection::send_message(std::string_view message) const {
  const std::string framed = frame(message);
  for (std::string_view rest = framed; !rest.empty();) {
    const size_t length = send_some(rest);
    if (length == 0) return false;
    rest.remove_prefix(length);
  }
  return true;
}

std::optional<std::string> LocalConnection::receive_message() const {
  const auto receive = [this](void* destination, size_t size) {
    for (size_t done = 0, length = 0; done < size; done += length) {
      length = receive_some(static_cast<char*>(destination) + done, size - done);
      if (length == 0) return false;
    }
    return true;
  };
  FrameHeader header{};
  if (!receive(header.data(), header.size()) || frame_length(header) > kMaxMessageSize) return std::nullopt;
  std::string answer(frame_length(header), '\0');
  if (!receive(answer.data(), answer.size())) return std::nullopt;
  return answer;
}

}  // namespace kiln
