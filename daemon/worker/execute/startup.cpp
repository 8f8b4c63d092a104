#include "daemon/worker/execute/startup.h"

#include "common/os/log.h"

namespace kiln {
namespace {

constexpr std::string_view kFormat = "kiln worker 1\n";

}  // namespace

Handle claim_worker_directory(const std::string& directory) {
  make_private_directory(directory);
  const std::string format_path = directory + "/format";
  const auto is_foreign = [](const DirectoryEntry& entry) {
    return entry.name != "lock" && entry.name != "lost+found" && !entry.name.starts_with('.');
  };
  // The worker deletes things here.
  if (!stat_file(format_path) && std::ranges::any_of(list_directory(directory), is_foreign))
    throw std::runtime_error(directory + " is not empty, and is no worker's directory; choose another --dir");
  Handle lock = try_lock(directory + "/lock");
  if (!lock) throw std::runtime_error("another worker uses " + directory + "; choose another --dir");
  if (!stat_file(format_path)) {
    AtomicFile file(format_path);
    file.write(kFormat);
    file.commit();
  }
  if (read_file(format_path, 4096) != kFormat)
    throw std::runtime_error(format_path +
                             " names a format that this worker does not know; choose another --dir");
  open_log(directory + "/worker.log");
  return lock;
}

}  // namespace kiln
