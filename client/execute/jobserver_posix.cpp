#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "client/execute/jobserver.h"
#include "common/base/text.h"

namespace kiln::jobserver {
namespace {

// make names its pipe even to commands that it closed the pipe for, so the numbers may now be ours.
bool is_inherited_pipe(int descriptor) {
  struct stat status {};
  return descriptor > STDERR_FILENO && fstat(descriptor, &status) == 0 && S_ISFIFO(status.st_mode) &&
         (fcntl(descriptor, F_GETFD) & FD_CLOEXEC) == 0;
}

// The name is "fifo:PATH" or "READ,WRITE".
std::string path_of(std::string_view value) {
  if (value.starts_with("fifo:")) return std::string(value.substr(value.find(':') + 1));
  const std::vector<std::string_view> ends = split(value, ',');
  const auto is_open = [](std::string_view end) {
    return is_inherited_pipe(std::atoi(std::string(end).c_str()));
  };
  return ends.size() == 2 && is_open(ends[0]) && is_open(ends[1]) ? "/proc/self/fd/" + std::string(ends[0])
                                                                  : "";
}

}  // namespace

// Opening it anew keeps our non-blocking mode from make.
Handle open(std::string_view name) {
  Handle server(::open(path_of(name).c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
  if (server && !S_ISFIFO(stat_file(server).mode)) server.close();
  return server;
}

std::optional<char> take_token(const Handle& server) {
  char token = 0;
  return read(server.get(), &token, 1) == 1 ? std::optional(token) : std::nullopt;
}

void return_tokens(const Handle& server, std::string_view tokens) { write_all(server.get(), tokens); }

}  // namespace kiln::jobserver
