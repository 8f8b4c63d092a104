#include "daemon/inputs/header_links.h"

#include <unordered_set>

namespace kiln {

Strings HeaderLinks::find(const std::set<std::string>& searched, const std::vector<Header>& headers) {
  Strings found;
  Listings seen;
  const auto check = [&](const std::string& directory, std::string_view name) {
    if (crosses_link(directory, name, seen)) found.push_back(absolute_path(directory, name));
  };
  std::unordered_set<std::string_view> names;
  for (const Header& header : headers) {
    for (const std::string_view name : split(header.scan->header_names, '\0')) {
      if (name.empty() || name.starts_with('/')) continue;
      names.insert(name);
      check(header.directory, name);
    }
  }
  for (const std::string& directory : searched) {
    const std::vector<DirectoryEntry>& entries = listing(directory, seen);
    for (const DirectoryEntry& entry : entries) {
      if (entry.is_link) found.push_back(join_path(directory, entry.name));
    }
    for (const std::string_view name : names) {
      if (!entries.empty() || name.starts_with('.')) check(directory, name);
    }
  }
  std::ranges::sort(found);  // So that equal compiles give equal entries.
  return found;
}

const std::vector<DirectoryEntry>& HeaderLinks::listing(const std::string& directory, Listings& seen) {
  Listing& listing = seen[directory];
  if (listing) return *listing;
  const int64_t start = wall_clock_ns();
  const Stamp stamp = stamp_of(directory).value_or(Stamp{});
  listing = listings_.find(digest_of(stamp)).value_or(nullptr);
  if (listing) return *listing;
  std::vector<DirectoryEntry> entries = list_directory(directory);
  std::erase_if(entries, [](const DirectoryEntry& entry) { return !entry.is_link && !entry.is_directory; });
  entries.shrink_to_fit();
  listing = std::make_shared<const std::vector<DirectoryEntry>>(std::move(entries));
  if (stamp.is_settled(start)) listings_.remember(digest_of(stamp), listing);
  return *listing;
}

bool HeaderLinks::crosses_link(const std::string& directory, std::string_view name, Listings& seen) {
  const size_t slash = name.find('/');
  const std::string_view first = name.substr(0, slash);
  if (!first.empty() && first != "." && first != "..") {
    const std::vector<DirectoryEntry>& entries = listing(directory, seen);
    const auto entry = std::ranges::lower_bound(entries, first, {}, &DirectoryEntry::name);
    if (entry == entries.end() || entry->name != first) return false;
    if (entry->is_link) return true;
  }
  return slash != std::string_view::npos &&
         crosses_link(join_path(directory, first), name.substr(slash + 1), seen);
}

}  // namespace kiln
