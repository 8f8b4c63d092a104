#include "daemon/worker/toolchains.h"

#include <mutex>
#include <set>

#include "common/process.h"
#include "daemon/reapi/in_parallel.h"
#include "daemon/reapi/toolchain.h"
#include "daemon/worker/toolchain_search.h"

namespace kiln {

Toolchains::Toolchains(const Strings& compilers) {
  std::set<std::string> paths;
  for (const std::string& compiler : compilers) {
    const Strings files = toolchain_files_of(compiler);
    if (files.empty()) say("found no programs of " + compiler + " to offer");
    paths.insert(files.begin(), files.end());
  }
  std::mutex mutex;
  std::vector<std::function<void()>> jobs;
  jobs.reserve(paths.size());
  for (const std::string& path : paths) {
    jobs.emplace_back([&] {
      try {
        const Stamp stamp = stamp_of(open_for_reading(path));
        const re::Digest digest = sha256_of_file(path);
        const std::lock_guard lock(mutex);
        by_hash_.emplace(digest.hash(), File{path, digest, stamp});
      } catch (const std::exception& error) {
        say(error.what());
      }
    });
  }
  in_parallel(jobs);
}

const Toolchains::File* Toolchains::find(const re::Digest& digest) const {
  for (auto [next, last] = by_hash_.equal_range(digest.hash()); next != last; ++next) {
    if (is_same(next->second.digest, digest) && next->second.is_unchanged()) return &next->second;
  }
  return nullptr;
}

Strings Toolchains::ids() const {
  std::set<std::string> ids;
  for (const auto& [hash, file] : by_hash_) {
    const std::string_view name = base_name(file.path);
    if ((name == "ptxas" || name == "cc1" || name.starts_with("clang")) && file.is_unchanged())
      ids.insert(toolchain_id(file.digest));
  }
  return {ids.begin(), ids.end()};
}

}  // namespace kiln
