#include <elf.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "daemon/inputs/path_kinds.h"
#include "daemon/reapi/toolchain.h"
#include "daemon/remote/tool_needs.h"

namespace kiln {
namespace {

constexpr size_t kMaxTools = 1000;
constexpr size_t kMaxPaths = 500;

bool belongs_to_system(const std::string& path) {
  return is_toolchain_file(path) || is_library(path) ||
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

std::string interpreter_of(const std::string& program) {
  const Handle file = open_for_reading(program);
  Elf64_Ehdr header{};
  if (pread(file.get(), &header, sizeof header, 0) != sizeof header ||
      std::string_view(reinterpret_cast<const char*>(header.e_ident), SELFMAG) != ELFMAG ||
      header.e_ident[EI_CLASS] != ELFCLASS64) {
    return "";
  }
  for (uint64_t index = 0; index < header.e_phnum; ++index) {
    Elf64_Phdr segment{};
    if (pread(file.get(), &segment, sizeof segment,
              static_cast<off_t>(header.e_phoff + index * sizeof segment)) <= 0)
      break;
    std::array<char, PATH_MAX> path{};
    if (segment.p_type == PT_INTERP &&
        pread(file.get(), path.data(), path.size() - 1, static_cast<off_t>(segment.p_offset)) > 0)
      return path.data();
  }
  return "";
}

}  // namespace kiln
