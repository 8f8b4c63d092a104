#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>

#include "common/os/environment.h"
#include "daemon/worker/base/host.h"

namespace kiln {

std::string host_name() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return host.data();
}

std::string machine_id() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  return boot;
}

std::string current_directory() { return std::filesystem::current_path(); }

std::string default_worker_directory() {
  const Environment environment = Environment::of_this_process();
  const std::string_view cache = environment.value_or("XDG_CACHE_HOME", "");
  const std::string_view home = environment.value_or("HOME", "");
  if (cache.starts_with('/')) return join_path(cache, "kiln-worker");
  if (home.empty()) throw std::runtime_error("HOME is not set, so --dir is needed");
  return join_path(home, ".cache/kiln-worker");
}

bool means_full_disk(const std::error_code& code) { return code.value() == ENOSPC || code.value() == EDQUOT; }

}  // namespace kiln
