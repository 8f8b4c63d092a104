#include "daemon/remote/tool_needs.h"

#include <array>

#include "daemon/inputs/path_kinds.h"
#include "daemon/reapi/toolchain.h"

namespace kiln {
namespace {

constexpr size_t kMaxTools = 1000;
constexpr size_t kMaxPaths = 500;

bool belongs_to_system(const std::string& path) {
  return is_toolchain_file(path) || has_library_name(path) ||
         std::ranges::any_of(std::array{"/usr", "/lib", "/etc", "/opt"},
                             [&](const char* top) { return is_within(path, top); });
}

}  // namespace

bool ToolNeeds::knows(const std::string& key) {
  const std::lock_guard lock(mutex_);
  return needs_.contains(key);
}

void ToolNeeds::learn_from_probes(const std::string& key, const pb::Sightings& sightings) {
  const std::lock_guard lock(mutex_);
  if (needs_.size() >= kMaxTools) needs_.clear();
  Needs& needs = needs_[key];
  needs.paths.insert(sightings.paths().begin(), sightings.paths().end());
  needs.listed.insert(sightings.listed().begin(), sightings.listed().end());
}

void ToolNeeds::learn_from_gaps(const std::string& key, const pb::Sightings& gaps) {
  const std::lock_guard lock(mutex_);
  const auto needs = needs_.find(key);
  if (needs == needs_.end() || needs->second.paths.size() >= kMaxPaths) return;
  for (const std::string& path : gaps.paths()) {
    if (belongs_to_system(path)) needs->second.paths.insert(path);
  }
}

void ToolNeeds::add_to(const std::string& key, View& view) {
  std::unique_lock lock(mutex_);
  const auto known = needs_.find(key);
  const Needs needs = known == needs_.end() ? Needs() : known->second;
  lock.unlock();
  for (const std::string& path : needs.paths) view.add(path);
  for (const std::string& path : needs.listed) view.add_listing(path);
}

}  // namespace kiln
