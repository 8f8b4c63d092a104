#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>

#include "client/steps/job_tokens.h"

namespace kiln {
namespace {

// make names its pipe even to commands that it closed the pipe for, so the numbers may now be ours.
bool is_inherited_pipe(int descriptor) {
  struct stat status {};
  return descriptor > STDERR_FILENO && fstat(descriptor, &status) == 0 && S_ISFIFO(status.st_mode) &&
         (fcntl(descriptor, F_GETFD) & FD_CLOEXEC) == 0;
}

// The last --jobserver-auth counts. Its value is "fifo:PATH" or "READ,WRITE".
std::string jobserver_path(std::string_view flags) {
  std::string_view value;
  for (const std::string_view word : split(flags, ' ')) {
    if (word.starts_with("--jobserver-auth=") || word.starts_with("--jobserver-fds="))
      value = word.substr(word.find('=') + 1);
  }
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
JobTokens::JobTokens(const Environment& environment)
    : jobserver_(open(jobserver_path(environment.value_or("MAKEFLAGS", "")).c_str(),
                      O_RDWR | O_NONBLOCK | O_CLOEXEC)) {
  if (jobserver_ && !S_ISFIFO(stamp_of(jobserver_).mode)) jobserver_.close();
}

void JobTokens::give_back(size_t count) {
  const std::lock_guard lock(mutex_);
  write_all(jobserver_.get(), held_.substr(0, count));
  held_.erase(0, count);
}

std::optional<JobTokens::Token> JobTokens::take(const std::function<bool()>& gives_up) {
  if (!jobserver_) return Token();
  std::unique_lock lock(mutex_);
  while (!own_is_free_) {
    if (char token = 0; read(jobserver_.get(), &token, 1) == 1) {
      held_ += token;
      return Token{nullptr, [this](void*) { give_back(1); }};
    }
    if (gives_up()) return std::nullopt;
    own_returned_.wait_for(lock, std::chrono::milliseconds(10));
  }
  own_is_free_ = false;
  return Token{nullptr, [this](void*) {
                 const std::lock_guard returning(mutex_);
                 own_is_free_ = true;
                 own_returned_.notify_one();
               }};
}

}  // namespace kiln
