#include "client/process/channel_posix.h"

#include <fcntl.h>
#include <pty.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>

#include "common/os/process.h"

namespace kiln {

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
  if (ioctl(standard_stream(is_stderr), TIOCGWINSZ, &size) == 0) {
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

bool Channel::read_into(OutputCapture& capture) {
  if (!reader) return false;
  std::array<char, 65536> buffer;
  const ssize_t length = TEMP_FAILURE_RETRY(read(reader.get(), buffer.data(), buffer.size()));
  if (length <= 0) {
    if (length == 0 || errno != EAGAIN) reader.close();
    return false;
  }
  capture.add(is_stderr, {buffer.data(), static_cast<size_t>(length)});
  return true;
}

}  // namespace kiln
