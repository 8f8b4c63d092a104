#include "common/os/log.h"

#include <filesystem>
#include <mutex>

#include "common/os/files.h"
#include "common/os/process.h"

namespace kiln {
namespace {

struct {
  std::mutex mutex;
  std::string path;
  std::string last_line;
  int64_t last_ns = 0;
} state;

}  // namespace

void open_log(std::string path) {
  const std::lock_guard lock(state.mutex);
  state.path = std::move(path);
}

void log_line(std::string_view text) {
  const std::string line = printable_line(text);
  const int64_t now = wall_clock_ns();
  const std::lock_guard lock(state.mutex);
  if (state.path.empty() || (line == state.last_line && now - state.last_ns < 60 * kSecondNs)) return;
  state.last_line = line;
  state.last_ns = now;

  std::error_code error;
  if (stat_file(state.path).value_or(FileStat{}).size > kMaxLogBytes)
    std::filesystem::rename(state.path, state.path + ".old", error);
  if (!error) append_to_file(state.path, utc_time_text() + ' ' + line + '\n');
}

void say_and_log(std::string_view text) {
  say(text);
  log_line(text);
}

void log_failure_of(std::string_view activity, const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& error) {
    log_line("cannot " + std::string(activity) + ": " + error.what());
  }
}

}  // namespace kiln
