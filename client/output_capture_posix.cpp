#include <fcntl.h>
#include <pty.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>

#include "client/output_capture.h"

namespace kiln {
namespace {

constexpr size_t kMaxText = 16 << 20;

int stream_of(bool is_stderr) { return is_stderr ? STDERR_FILENO : STDOUT_FILENO; }

}  // namespace

void print(const Texts& texts) {
  for (const pb::Text& text : texts) write_all(stream_of(text.is_stderr()), text.bytes());
}

std::string describe_terminal() {
  std::string description;
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    winsize size{};
    description += ioctl(stream, TIOCGWINSZ, &size) == 0 ? std::to_string(size.ws_col) + ' ' : "- ";
  }
  // gcc takes the width from standard input, but uses it only when it writes to a terminal.
  return description.ends_with(" - - ") ? "" : description;
}

Channel::Channel(bool for_stderr) : is_stderr(for_stderr) {
  std::array<int, 2> ends{};
  winsize size{};
  termios modes{};
  if (ioctl(stream_of(is_stderr), TIOCGWINSZ, &size) == 0) {
    cfmakeraw(&modes);  // The real terminal adds the carriage returns.
    if (openpty(ends.data(), &ends[1], nullptr, &modes, &size) != 0) throw_errno("cannot open a terminal");
  } else if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw_errno("cannot create a pipe");
  }
  reader = Handle(ends[0]);
  writer = Handle(ends[1]);
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  fcntl(reader.get(), F_SETFL, O_NONBLOCK);
}

bool OutputCapture::read_from(Channel& channel) {
  if (!channel.reader) return false;
  std::array<char, 65536> buffer;
  const ssize_t length = TEMP_FAILURE_RETRY(read(channel.reader.get(), buffer.data(), buffer.size()));
  if (length <= 0) {
    if (length == 0 || errno != EAGAIN) channel.reader.close();
    return false;
  }
  if (texts_.empty() || texts_.rbegin()->is_stderr() != channel.is_stderr) {
    texts_.Add()->set_is_stderr(channel.is_stderr);
  }
  texts_.rbegin()->mutable_bytes()->append(buffer.data(), length);
  size_ += length;
  if (size_ > kMaxText) {
    overflowed_ = true;
    print(texts_);
    texts_.Clear();
  }
  return true;
}

}  // namespace kiln
