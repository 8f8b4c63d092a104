#include "daemon/inputs/input_checker.h"

#include <span>

#include "common/text.h"
#include "daemon/inputs/loader_cache.h"
#include "daemon/inputs/path_facts.h"
#include "daemon/inputs/surroundings.h"

namespace kiln {
namespace {

uint64_t seed_of(std::span<const Stamp> stamps) {
  return std::hash<Digest>()(digest_of({reinterpret_cast<const char*>(stamps.data()), stamps.size_bytes()}));
}

Digest chain(uint64_t seed, std::initializer_list<std::string_view> parts) {
  Digest digest;
  for (const std::string_view part : parts) seed = std::hash<Digest>()(digest = digest_of(part, seed));
  return digest;
}

}  // namespace

std::optional<Refusal> InputChecker::find_change(const pb::Inputs& inputs, const pb::Lookup& lookup) {
  if (auto change = check_surroundings(inputs, lookup.command())) return change;
  const Roots roots(lookup.command().roots());
  if (!inputs.roots().empty() && !std::ranges::equal(inputs.roots(), roots.directories())) {
    return Refusal{Reason::ChangedEnvironment, std::string(kTiedToCheckout)};
  }
  watcher_.catch_up();
  Twins twins;
  for (const pb::Directory& directory : inputs.directories()) {
    if (auto changed =
            check_directory(roots.reveal(directory.path()), directory, lookup.ignore_source_times(), twins)) {
      return Refusal{Reason::ChangedInput, *changed};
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

std::optional<std::string> InputChecker::check_directory(const std::string& path,
                                                         const pb::Directory& directory, bool ignore_times,
                                                         Twins& twins) {
  const int64_t now = wall_clock_ns();
  const std::optional<Stamp> own = own_stamp_of(path);
  if (!own && directory.may_be_missing()) return std::nullopt;
  if (!own || !own->is_directory()) return path;
  if (!directory.listing().empty() && listing_digest(path).view() != directory.listing()) return path;
  if (auto changed = check_names(path, directory, *own, now)) return changed;
  if (directory.files().empty()) return std::nullopt;

  const auto needs_stamp = [](char flags) { return (flags & (pb::TIMED | pb::TWIN)) != 0; };
  if (!own->is_settled(now) || std::ranges::any_of(directory.flags(), needs_stamp)) {
    return check_files(path, directory, ignore_times, twins, now);
  }
  // While the directory keeps its stamp, each name keeps its inode.
  const Digest claim =
      chain(seed_of({&*own, 1}), {directory.files(), directory.flags(), directory.digests()});
  if (watcher_.vouches_for(claim)) return std::nullopt;
  const std::optional<uint64_t> ticket = watcher_.begin_check(claim, path, directory.files());
  if (auto changed = check_files(path, directory, ignore_times, twins, now)) return changed;
  if (ticket && own_stamp_of(path) == own) watcher_.confirm(claim, *ticket);
  return std::nullopt;
}

std::optional<std::string> InputChecker::check_files(const std::string& path, const pb::Directory& directory,
                                                     bool ignore_times, Twins& twins, int64_t now_ns) {
  // Opening the directory costs about as much as walking its path three times.
  constexpr size_t kFilesWorthOpening = 4;
  const size_t count = directory.flags().size();
  const Handle handle = count >= kFilesWorthOpening ? open_directory(path) : Handle();
  std::vector<Stamp> stamps;
  stamps.reserve(count);
  const auto* recorded_time = directory.modified_s().data();
  for (const char* name = directory.files().c_str(); stamps.size() < count; name += std::strlen(name) + 1) {
    const char flags = directory.flags()[stamps.size()];
    const std::optional<Stamp> stamp =
        handle ? own_stamp_in(handle, name) : own_stamp_of(join_path(path, name));
    if (!stamp || stamp->is_executable() != ((flags & pb::EXECUTABLE) != 0)) return join_path(path, name);
    if ((flags & pb::TIMED) != 0 && !ignore_times && *recorded_time++ != stamp->modified_ns / kSecondNs) {
      return "the mtime of " + join_path(path, name);
    }
    if ((flags & pb::TWIN) != 0) twins.add(digest_at(directory, stamps.size()), *stamp);
    stamps.push_back(*stamp);
  }
  return check_contents(path, directory, stamps, now_ns);
}

std::optional<std::string> InputChecker::check_contents(const std::string& path,
                                                        const pb::Directory& directory,
                                                        const std::vector<Stamp>& stamps, int64_t now_ns) {
  const Digest proof = digest_of(directory.digests(), seed_of(stamps));
  if (proofs_.find(proof)) return std::nullopt;
  const std::vector<std::string_view> names = split(directory.files(), '\0');
  for (size_t index = 0; index < stamps.size(); ++index) {
    std::optional<Digest> digest = digests_.known(stamps[index]);
    if (!digest) digest = digests_.of(join_path(path, names[index]), stamps[index]);
    if (!digest || digest->view() != digest_at(directory, index)) return join_path(path, names[index]);
  }
  if (std::ranges::all_of(stamps, [&](const Stamp& stamp) { return stamp.is_settled(now_ns); })) {
    proofs_.remember(proof, true);
  }
  return std::nullopt;
}

// No name can appear, and no link can change, without a change to the directory's stamp.
std::optional<std::string> InputChecker::check_names(const std::string& path, const pb::Directory& directory,
                                                     const Stamp& stamp, int64_t now_ns) {
  if (directory.absent().empty() && directory.links().empty()) return std::nullopt;
  const uint64_t seed = seed_of({&stamp, 1});
  const Digest proof = chain(seed, {directory.links(), directory.absent()});
  if (proofs_.find(proof)) return std::nullopt;
  // Some FUSE file systems keep no times for directories.
  const bool can_remember = stamp.is_settled(now_ns) && stamp.changed_ns > kSecondNs;

  const std::vector<std::string_view> links = split(directory.links(), '\0');
  for (size_t index = 0; index + 1 < links.size(); index += 2) {
    std::string link = join_path(path, links[index]);
    if (link_target(link) != links[index + 1]) return link;
  }
  for (const std::string_view name : split(directory.absent(), '\0')) {
    const Digest absence = digest_of(name, seed);
    if (name.empty() || proofs_.find(absence)) continue;
    std::string unwanted = join_path(path, name);
    if (own_stamp_of(unwanted)) return unwanted;
    if (can_remember) proofs_.remember(absence, true);
  }
  if (can_remember) proofs_.remember(proof, true);
  return std::nullopt;
}

}  // namespace kiln
