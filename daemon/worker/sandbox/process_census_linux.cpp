#include <fmt/format.h>

#include <cstdlib>

#include "common/base/text.h"
#include "common/os/files.h"
#include "daemon/worker/sandbox/process_census.h"

namespace kiln {
namespace {

// Empty if the process has ended meanwhile.
std::string read_if_there(const std::string& path) {
  try {
    return read_file(path, 1 << 20);
  } catch (const std::exception&) {
    return "";
  }
}

uint64_t number_after(const std::string& text, std::string_view key) {
  const size_t start = text.find(key);
  return start == std::string::npos ? 0 : std::strtoull(text.c_str() + start + key.size(), nullptr, 10);
}

}  // namespace

ProcessCensus census_of(int root, size_t max_processes) {
  ProcessCensus census;
  Strings tree = {std::to_string(root)};
  for (size_t next = 0; next < tree.size() && tree.size() <= max_processes; ++next) {
    const std::string tasks = fmt::format("/proc/{}/task", tree[next]);
    uint64_t kilobytes = 0;
    Strings threads;
    try {
      for (const DirectoryEntry& entry : list_directory(tasks))
        threads.push_back(join_path(tasks, entry.name));
    } catch (const std::exception&) {
      continue;
    }
    for (const std::string& thread : threads) {
      // Threads share their memory, but one that has ended shows none.
      const std::string status = kilobytes == 0 ? read_if_there(thread + "/status") : "";
      for (const char* key : {"\nRssAnon:", "\nRssShmem:", "\nVmSwap:"})
        kilobytes += number_after(status, key);
      const std::string children = read_if_there(thread + "/children");
      for (const std::string_view child : split(children, ' ')) {
        if (!child.empty()) tree.emplace_back(child);
      }
    }
    census.memory += kilobytes << 10;
  }
  census.processes = tree.size();
  return census;
}

uint64_t kills_for_memory() { return number_after(read_if_there("/proc/vmstat"), "\noom_kill "); }

}  // namespace kiln
