#include "daemon/inputs/facts/input_checker.h"

#include <span>
#include <unordered_set>

#include "common/base/text.h"
#include "common/os/file_digest.h"
#include "common/os/stamp_trust.h"
#include "daemon/inputs/facts/loader_cache.h"
#include "daemon/inputs/facts/path_facts.h"
#include "daemon/inputs/facts/surroundings.h"

namespace kiln {
namespace {

uint64_t seed_of(std::span<const FileStat> stamps, uint64_t epoch) {
  return std::hash<Digest>()(
      digest_of({reinterpret_cast<const char*>(stamps.data()), stamps.size_bytes()}, epoch));
}

Digest chain(uint64_t seed, std::initializer_list<std::string_view> parts) {
  Digest digest;
  for (const std::string_view part : parts) seed = std::hash<Digest>()(digest = digest_of(part, seed));
  return digest;
}

// Where the launcher's groups are not the daemon's, only what needs no group looks the same to both.
bool needs_no_group(const std::string& path, const FileStat& stamp) {
  const uint64_t for_all = stamp.is_directory() ? 0055 : 0044;
  return (stamp.mode & for_all) == for_all || is_owned_by_this_user(path);
}

}  // namespace

Result<void> InputChecker::check(const pb::Inputs& inputs, const pb::Lookup& lookup) {
  const pb::Command& command = lookup.command();
  if (const auto done = check_surroundings(inputs, command); !done) return done.why();
  const PathMap path_map(command.roots());
  watcher_.catch_up();
  Pass state{knowledge_.digests.epoch(), lookup.ignore_source_times(),
             command.access_rights() == own_rights_};
  for (const pb::Directory& directory : inputs.directories()) {
    if (auto changed = check_directory(path_map.to_local(directory.path()), directory, state))
      return Uncacheable{Reason::ChangedInput, *changed};
  }
  if (state.aliases.signature() != inputs.aliases()) {
    return Uncacheable{Reason::ChangedInput, "the times of equal headers with #pragma once"};
  }
  if (inputs.has_loader_cache() && !loader_cache_holds(inputs.loader_cache(), knowledge_.digests)) {
    return Uncacheable{Reason::ChangedInput, std::string(kLoaderCache)};
  }
  try {
    if (auto name = find_new_variable(inputs, command)) return Uncacheable{Reason::ChangedEnvironment, *name};
  } catch (const ChangedFile& change) {
    return Uncacheable{Reason::ChangedInput, change.what()};
  }
  return ok();
}

std::optional<std::string> InputChecker::check_directory(const std::string& path,
                                                         const pb::Directory& directory, Pass& state) {
  state.now_ns = wall_clock_ns();
  const StatResult status = try_lstat(path);
  const FileStat& own = status.stamp;
  if (status.is_absent() && directory.may_be_missing()) return std::nullopt;
  if (!own.is_directory() || (!state.has_our_rights && !needs_no_group(path, own))) return path;
  if (!directory.listing().empty() &&
      digest_of_listing(path).value_or(Digest()).view() != directory.listing())
    return path;
  for (const std::string_view name : split(directory.denied(), '\0')) {
    if (name.empty()) continue;
    if (!state.has_our_rights || try_lstat(join_path(path, name)).kind != StatResult::Kind::Denied)
      return join_path(path, name);
  }
  if (auto changed = check_names(path, directory, own, state)) return changed;
  if (directory.files().empty()) return std::nullopt;
  const auto needs_stamp = [](char flags) { return (flags & (pb::TIMED | pb::ALIAS)) != 0; };
  if (!own.is_settled(state.now_ns) || !state.has_our_rights ||
      std::ranges::any_of(directory.flags(), needs_stamp))
    return check_files(path, directory, state);

  // While the directory keeps its stamp, each name keeps its inode.
  const Digest claim =
      chain(seed_of({&own, 1}, state.epoch), {directory.files(), directory.flags(), directory.digests()});
  if (watcher_.vouches_for(claim)) return std::nullopt;
  const std::optional<uint64_t> ticket = watcher_.begin_check(claim, path, directory.files());
  if (auto changed = check_files(path, directory, state)) return changed;
  if (ticket && lstat_file(path) == own) watcher_.confirm(claim, *ticket);
  return std::nullopt;
}

std::optional<std::string> InputChecker::check_files(const std::string& path, const pb::Directory& directory,
                                                     Pass& state) {
  // Opening the directory costs about as much as walking its path three times.
  constexpr size_t kFilesWorthOpening = 4;
  const size_t count = directory.flags().size();
  const Handle handle = count >= kFilesWorthOpening ? open_directory(path) : Handle();
  std::vector<FileStat> stamps;
  stamps.reserve(count);
  const auto* time = directory.times().data();
  for (const char* name = directory.files().c_str(); stamps.size() < count; name += std::strlen(name) + 1) {
    const char flags = directory.flags()[stamps.size()];
    const std::optional<FileStat> stamp = handle ? lstat_in(handle, name) : lstat_file(join_path(path, name));
    if (!stamp || stamp->is_executable() != ((flags & pb::EXECUTABLE) != 0) ||
        (!state.has_our_rights && !needs_no_group(join_path(path, name), *stamp)))
      return join_path(path, name);
    if ((flags & pb::TIMED) != 0 && *time++ != recorded_time(*stamp, flags) &&
        (!state.ignores_times || (flags & pb::DATED) != 0))
      return "the mtime of " + join_path(path, name);
    if ((flags & pb::ALIAS) != 0) state.aliases.add(digest_at(directory, stamps.size()), *stamp);
    stamps.push_back(*stamp);
  }
  return check_contents(path, directory, stamps, state);
}

std::optional<std::string> InputChecker::check_contents(const std::string& path,
                                                        const pb::Directory& directory,
                                                        const std::vector<FileStat>& stamps,
                                                        const Pass& state) {
  FileDigests& digests = knowledge_.digests;
  const Digest proof = digest_of(directory.digests(), seed_of(stamps, state.epoch));
  if (proofs_.find(proof)) return std::nullopt;
  const std::vector<std::string_view> names = split(directory.files(), '\0');
  bool are_stamps_trusted = true;
  for (size_t index = 0; index < stamps.size(); ++index) {
    std::optional<Digest> digest = digests.known(stamps[index]);
    if (!digest) {
      digest = digests.of(join_path(path, names[index]), stamps[index]);
      are_stamps_trusted &= digests.known(stamps[index]).has_value();
    }
    if (!digest || digest->view() != digest_at(directory, index)) return join_path(path, names[index]);
  }
  if (are_stamps_trusted) proofs_.remember(proof, true);
  return std::nullopt;
}

// On most file systems no name can appear, and no link can change, without a change to the directory's stamp.
std::optional<std::string> InputChecker::check_names(const std::string& path, const pb::Directory& directory,
                                                     const FileStat& stamp, const Pass& state) {
  if (directory.absent().empty() && directory.links().empty()) return std::nullopt;
  const uint64_t seed = seed_of({&stamp, 1}, state.epoch);
  const Digest proof = chain(seed, {directory.links(), directory.absent()});
  if (proofs_.find(proof)) return std::nullopt;
  const bool can_remember = stamp.is_settled(state.now_ns) && stamp_shows_new_names(path);
  const std::vector<std::string_view> links = split(directory.links(), '\0');
  for (size_t index = 0; index + 1 < links.size(); index += 2) {
    std::string link = join_path(path, links[index]);
    if (link_target(link) != links[index + 1]) return link;
  }
  if (!can_remember && is_absence_listed(path, directory.absent())) return std::nullopt;
  for (const std::string_view name : split(directory.absent(), '\0')) {
    const Digest absence = digest_of(name, seed);
    if (name.empty() || (can_remember && proofs_.find(absence))) continue;
    std::string unwanted = join_path(path, name);
    if (!try_lstat(unwanted).is_absent()) return unwanted;
    if (can_remember) proofs_.remember(absence, true);
  }
  if (can_remember) proofs_.remember(proof, true);
  return std::nullopt;
}

bool InputChecker::is_absence_listed(const std::string& path, const std::string& absent) {
  constexpr ptrdiff_t kNamesWorthListing = 12;
  if (std::ranges::count(absent, '\0') < kNamesWorthListing) return false;
  const std::optional<std::string> listing = names_in_overlay(path);
  if (!listing) return false;
  const Digest proof = chain(0, {*listing, absent});
  if (proofs_.find(proof)) return true;
  // Its layers may ignore case.
  if (std::ranges::any_of(absent, [](unsigned char letter) { return letter >= 0x80; })) return false;
  const std::string present = lower_case(*listing);
  const std::vector<std::string_view> names = split(present, '\0');
  const std::unordered_set<std::string_view> listed(names.begin(), names.end() - 1);
  const std::string unwanted = lower_case(absent);
  if (std::ranges::any_of(split(unwanted, '\0'),
                          [&](std::string_view name) { return listed.contains(name); }))
    return false;
  proofs_.remember(proof, true);
  return true;
}

// An entry lists the variables that were set. This finds one that is set now, and that its programs may read.
std::optional<std::string> InputChecker::find_new_variable(const pb::Inputs& inputs,
                                                           const pb::Command& command) {
  const auto list_readers = [&] {
    VariableSearch::Readers readers;
    for (const pb::Directory& directory : inputs.directories()) {
      const std::string path = PathMap(command.roots()).to_local(directory.path());
      const std::vector<std::string_view> names = split(directory.files(), '\0');
      for (size_t index = 0; index < directory.flags().size(); ++index) {
        if ((directory.flags()[index] & pb::READS_VARIABLES) != 0)
          readers.push_back({join_path(path, names[index]), Digest::from_raw(digest_at(directory, index))});
      }
    }
    return readers;
  };
  for (std::string& name : knowledge_.variables.find(inputs.variable_readers(), list_readers,
                                                     Environment(command.environment()))) {
    if (std::ranges::find(inputs.variables(), name, &pb::Variable::name) == inputs.variables().end())
      return name;
  }
  return std::nullopt;
}

}  // namespace kiln
