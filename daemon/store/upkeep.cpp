// The half of Store that keeps it within its limit and the disk, and in agreement with its index.

#include <filesystem>

#include "common/base/text.h"
#include "daemon/store/store.h"

namespace kiln {

void Store::maintain() {
  if (!discarded_.empty()) std::filesystem::remove_all(std::exchange(discarded_, ""));
  make_room_on_disk();
  record_hits();
  const uint64_t limit = room_for_items();
  while (limit != 0 && evict_one_above(limit)) record_hits();
  sweep();
}

// The build needs the disk more than the cache does. Files go before their records, since on a full disk
// the index takes no writes.
void Store::make_room_on_disk() {
  constexpr uint64_t kLargestReserve = 100'000'000;
  std::error_code unknown;  // It then looks endless.
  const std::filesystem::space_info disk = std::filesystem::space(claim_.directory, unknown);
  const uint64_t reserve = std::min<uint64_t>(kLargestReserve, disk.capacity / 10);
  if (disk.available >= reserve) return;
  if (!std::exchange(has_told_of_disk_, true))
    add_notice("the disk of " + claim_.directory + " is nearly full, so old results are being deleted");
  const std::lock_guard lock(write_mutex_);
  std::vector<Item> items;
  uint64_t available = disk.available;
  index_.visit_oldest_first([&](const Item& item) {
    items.push_back(item);
    if (item.kind != Item::Kind::Blob) return true;
    const uint64_t size = blobs_.disk_size(item.digest);
    if (blobs_.remove(item.digest)) available += size;
    return available < reserve;
  });
  for (const Item& item : items) index_.forget(item);
}

uint64_t Store::room_for_items() {
  const uint64_t limit = max_size_;
  if (totals().size() <= limit / 2) return limit;
  uint64_t overhead = BlobStore::kSizeOfFolders;
  for (const std::string& directory : {index_directory(), journal_directory()}) {
    for (const DirectoryEntry& file : list_directory(directory))
      overhead += stat_file(join_path(directory, file.name)).value_or(FileStat{}).size;
  }
  return limit - std::min(overhead, limit / 2);
}

bool Store::evict_one_above(uint64_t size) {
  const std::lock_guard lock(write_mutex_);
  if (index_.totals().size() <= size) return false;
  std::optional<Item> oldest;
  index_.visit_oldest_first([&](const Item& item) {
    oldest = item;
    return false;
  });
  if (!oldest) return false;
  if (oldest->kind == Item::Kind::Blob) blobs_.remove(oldest->digest);
  index_.forget(*oldest);
  return true;
}

// After a power cut, or in a copy of a running daemon's store, the index may lack its last writes.
// Nothing would ever evict their blobs.
void Store::sweep() {
  const auto pause = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  for (; unswept_folders_ > 0 && std::chrono::steady_clock::now() < pause; --unswept_folders_) {
    for (const Digest& digest : blobs_.list_folder(unswept_folders_ - 1)) {
      const std::lock_guard lock(write_mutex_);
      if (!index_.knows({Item::Kind::Blob, digest})) blobs_.remove(digest);
    }
  }
}

}  // namespace kiln
