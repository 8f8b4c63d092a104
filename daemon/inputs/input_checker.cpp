#include "daemon/inputs/input_checker.h"

#include "common/text.h"
#include "daemon/inputs/loader_cache.h"
#include "daemon/inputs/path_facts.h"
#include "daemon/inputs/surroundings.h"

namespace kiln {

std::optional<Refusal> InputChecker::find_change(const pb::Inputs& inputs, const pb::Lookup& lookup) {
  if (auto change = check_surroundings(inputs, lookup.command())) return change;
  Twins twins;
  for (const pb::Directory& directory : inputs.directories()) {
    if (auto path = check_directory(directory, lookup.ignore_source_times(), twins)) {
      return Refusal{Reason::ChangedInput, *path};
    }
  }
  if (twins.signature() != inputs.twins()) {
    return Refusal{Reason::ChangedInput, "the times of equal headers with #pragma once"};
  }
  if (inputs.has_loader_cache() && !loader_cache_holds(inputs.loader_cache(), digests_)) {
    return Refusal{Reason::ChangedInput, std::string(kLoaderCache)};
  }
  return std::nullopt;
}

std::optional<std::string> InputChecker::check_directory(const pb::Directory& directory, bool ignore_times,
                                                         Twins& twins) {
  // Opening it costs about as much as walking its path three times.
  constexpr int kFilesWorthOpening = 4;
  const std::string& path = directory.path();
  const int64_t start = wall_clock_ns();
  const Handle handle = directory.files_size() >= kFilesWorthOpening ? open_directory(path) : Handle();
  const std::optional<Stamp> own = handle ? stamp_of(handle) : own_stamp_of(path);
  if (!own || !own->is_directory()) return path;

  for (const pb::File& file : directory.files()) {
    const auto file_path = [&] { return join_path(path, file.name()); };
    const std::optional<Stamp> stamp =
        handle ? own_stamp_in(handle, file.name().c_str()) : own_stamp_of(file_path());
    if (!stamp || stamp->is_executable() != file.executable()) return file_path();
    std::optional<Digest> digest = digests_.known(*stamp);
    if (!digest) digest = digests_.of(file_path(), *stamp);
    if (!digest || digest->view() != file.digest()) return file_path();
    if (file.has_modified_s() && !ignore_times && file.modified_s() != stamp->modified_ns / kSecondNs) {
      return "the mtime of " + file_path();
    }
    if (file.twin()) twins.add(file.digest(), *stamp);
  }
  for (const pb::Link& link : directory.links()) {
    const std::string link_path = join_path(path, link.name());
    if (link_target(link_path) != link.target()) return link_path;
  }
  if (!directory.listing().empty() && listing_digest(path).view() != directory.listing()) return path;
  return check_absent(directory, *own, start);
}

std::optional<std::string> InputChecker::check_absent(const pb::Directory& directory, const Stamp& stamp,
                                                      int64_t start_ns) {
  if (directory.absent().empty()) return std::nullopt;
  const uint64_t seed = std::hash<Digest>()(digest_of(stamp));
  const Digest all = digest_of(directory.absent(), seed);
  if (absences_.find(all)) return std::nullopt;
  // Some FUSE file systems keep no times for directories.
  const bool can_remember = stamp.is_settled(start_ns) && stamp.changed_ns > kSecondNs;
  for (const std::string_view name : split(directory.absent(), '\0')) {
    const Digest one = digest_of(name, seed);
    if (name.empty() || absences_.find(one)) continue;
    const std::string path = join_path(directory.path(), name);
    if (own_stamp_of(path)) return path;
    if (can_remember) absences_.remember(one, true);
  }
  if (can_remember) absences_.remember(all, true);
  return std::nullopt;
}

}  // namespace kiln
