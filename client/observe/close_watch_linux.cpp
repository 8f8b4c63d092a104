#include <sys/inotify.h>
#include <unistd.h>

#include <array>

#include "client/observe/close_watch.h"
#include "common/formats/bytes.h"

namespace kiln {

CloseWatch::CloseWatch(const Strings& paths)
    : events_(paths.empty() ? -1 : inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  for (const std::string& path : paths)
    open_.emplace(inotify_add_watch(events_.get(), std::string(parent_of(path)).c_str(), IN_CLOSE_WRITE),
                  base_name(path));
}

bool CloseWatch::take_events() {
  std::array<char, 4096> buffer;
  const ssize_t size = read(events_.get(), buffer.data(), buffer.size());
  for (std::string_view rest(buffer.data(), std::max<ssize_t>(size, 0)); !rest.empty();) {
    const auto event = value_at<inotify_event>(rest, 0);
    const std::string_view name = rest.substr(sizeof event, event.len);
    open_.erase({event.wd, std::string(name.substr(0, name.find('\0')))});
    rest.remove_prefix(sizeof event + event.len);
  }
  if (open_.empty()) events_.close();
  return open_.empty();
}

}  // namespace kiln
