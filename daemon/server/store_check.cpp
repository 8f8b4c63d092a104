#include "daemon/server/store_check.h"

#include <charconv>
#include <filesystem>

#include "common/base/text.h"
#include "daemon/store/store.h"

namespace kiln {
namespace {

using Verified = pb::Findings::Verified;

// A cursor is one of these, then the last key or file that was checked. Records come first, since
// removing a blob's record leaves its file unknown.
constexpr char kRecords = 'r', kFiles = 'f', kTotals = 't';

constexpr size_t kBatchRecords = 4000;
constexpr uint64_t kBatchFiles = 500;
constexpr uint64_t kBatchBytes = 32 << 20;

void note(Verified& result, const std::string& fault) {
  if (!fault.empty()) result.add_faults(fault);
}

Verified check_records(Store& store, const std::string& after) {
  Verified result;
  const Strings keys = store.index_keys_after(after, kBatchRecords);
  for (const std::string& key : keys) note(result, store.mend_record(key));
  result.set_items(keys.size());
  result.set_cursor(keys.size() < kBatchRecords ? std::string{kFiles} : kRecords + keys.back());
  return result;
}

void check_file(Store& store, const std::string& name, Verified& result) {
  const std::string path = join_path(store.blob_directory(), name);
  const std::optional<Digest> digest = blob_named(name);
  result.set_items(result.items() + 1);
  result.set_bytes(result.bytes() + lstat_file(path).value_or(FileStat{}).size);
  if (digest) return note(result, store.mend_blob(*digest));
  std::filesystem::remove_all(path);
  note(result, "blobs/" + printable_line(name) + " is no blob");
}

Verified check_files(Store& store, std::string_view after) {
  Verified result;
  const std::string_view last_folder = after.substr(0, after.find('/'));
  for (const DirectoryEntry& folder : list_directory(store.blob_directory())) {
    if (folder.name < last_folder) continue;
    const std::string path = join_path(store.blob_directory(), folder.name);
    if (!stat_file(path).value_or(FileStat{}).is_directory() && lstat_file(path))
      check_file(store, folder.name, result);
    for (const DirectoryEntry& file : list_directory(path)) {
      const std::string name = folder.name + '/' + file.name;
      if (folder.name == last_folder && name <= after) continue;
      check_file(store, name, result);
      result.set_cursor(kFiles + name);
      if (result.items() >= kBatchFiles || result.bytes() >= kBatchBytes) return result;
    }
  }
  result.set_cursor(std::string{kTotals});
  return result;
}

}  // namespace

Verified check_store(Store& store, const std::string& cursor) {
  if (cursor.empty()) return check_records(store, "");
  if (cursor[0] == kRecords) return check_records(store, cursor.substr(1));
  if (cursor[0] == kFiles) return check_files(store, cursor.substr(1));
  Verified result;
  note(result, store.mend_totals());
  return result;
}

// Reading the blobs is nearly all of the work, and digests spread them evenly over 256 folders.
double share_checked(const std::string& cursor) {
  if (cursor[0] == kTotals) return 1;
  uint8_t folder = 0;
  if (cursor[0] == kFiles && cursor.size() > 3) std::from_chars(&cursor[1], &cursor[3], folder, 16);
  return folder / 256.0;
}

}  // namespace kiln
