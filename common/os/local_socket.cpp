#include "common/os/local_socket.h"

#include <google/protobuf/io/coded_stream.h>

#include <stdexcept>

namespace kiln {

uint32_t frame_length(const FrameHeader& header) {
  uint32_t length = 0;
  google::protobuf::io::CodedInputStream::ReadLittleEndian32FromArray(header.data(), &length);
  return length;
}

std::string frame(std::string_view message) {
  if (message.size() > kMaxMessageSize) throw std::runtime_error(std::string(kMessageTooLong));
  FrameHeader header{};
  google::protobuf::io::CodedOutputStream::WriteLittleEndian32ToArray(message.size(), header.data());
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
