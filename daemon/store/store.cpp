#include "daemon/store/store.h"

#include <filesystem>
#include <stdexcept>

#include "common/base/text.h"
#include "common/os/log.h"

namespace kiln {
namespace {

// Results kept for one command and source, which differ in their headers or tools.
constexpr int kMaxEntriesPerKey = 32;

pb::Manifest with_first(const pb::Manifest& before, const Digest& id) {
  pb::Manifest after;
  after.add_entries(id.raw());
  for (const std::string& other : before.entries()) {
    if (other != id.view() && after.entries_size() < kMaxEntriesPerKey) after.add_entries(other);
  }
  return after;
}

}  // namespace

Store::Store(const std::string& cache_directory)
    : claim_(claim_store(cache_directory)), blobs_(claim_.directory), index_(open_index()) {}

Store::~Store() {
  if (unswept_folders_ == 0) blobs_.close();
}

Index Store::open_index() {
  std::string cause = "the cache's index was damaged or lost";
  try {
    if (Index::exists(index_directory())) return Index(index_directory());
  } catch (const DamagedIndex& error) {
    cause = error.what();
  }
  std::filesystem::remove_all(index_directory());
  if (!list_directory(blobs_.directory()).empty()) {
    discarded_ = blobs_.detach_all();
    add_notice(claim_.directory + " starts empty: " + cause);
  }
  return Index(index_directory());
}

bool Store::abandon_if_broken() const {
  if (index_.is_displaced() || !blobs_.is_open()) return true;
  if (!index_.is_damaged()) return false;
  index_.discard();
  return true;
}

void Store::add_notice(std::string notice) {
  const std::lock_guard lock(notices_mutex_);
  notices_.push_back(std::move(notice));
}

std::vector<std::string> Store::take_notices() {
  const std::lock_guard lock(notices_mutex_);
  return std::exchange(notices_, {});
}

void Store::set_max_size(uint64_t bytes) {
  if (max_size_.exchange(bytes) == bytes) return;
  const std::lock_guard lock(write_mutex_);
  index_.put_max_size(bytes);
}

std::optional<Digest> Store::unrecorded_hit(const Digest& key) const {
  const std::lock_guard lock(hits_mutex_);
  const auto found = last_hits_.find(key);
  return found == last_hits_.end() ? std::nullopt : std::optional(found->second);
}

pb::Manifest Store::manifest(const Digest& key) const {
  const std::optional<Digest> hit = unrecorded_hit(key);
  pb::Manifest recorded = index_.manifest(key);
  if (hit && contains(recorded.entries(), hit->view())) return with_first(recorded, *hit);
  return recorded;
}

bool Store::read_entry(const Digest& id, pb::Entry& entry) const {
  std::string bytes;
  try {
    read_blob(blobs_.directory(), id, [&](std::string_view chunk) { bytes += chunk; });
  } catch (const std::runtime_error& error) {
    if (blobs_.contains(id)) log_line(std::string("cannot read an entry: ") + error.what());
    return false;
  }
  return entry.ParseFromString(bytes);
}

bool Store::has_outputs(const pb::Outputs& outputs) const {
  return std::ranges::all_of(outputs.files(), [&](const pb::OutputFile& file) {
    return blobs_.contains(Digest::from_raw(file.digest()));
  });
}

void Store::note_hit(const Digest& key, const Digest& id, const pb::Outputs& outputs) {
  Hit hit{key, id};
  for (const pb::OutputFile& file : outputs.files()) hit.outputs.push_back(Digest::from_raw(file.digest()));
  const std::lock_guard lock(hits_mutex_);
  hits_.push_back(std::move(hit));
  last_hits_[key] = id;
}

Digest Store::put_file(const std::string& path) {
  const Handle file = open_for_reading(path);
  const FileStat before = stat_file(file);
  const Digest digest =
      put_blob([&](const Sink& sink) { read_chunks(file, sink); }, before.size, max_output_size());
  if (stat_file(file) != before) throw std::runtime_error(path + " changed while it was being stored");
  return digest;
}

bool Store::keep_blob(const Digest& digest) {
  if (blobs_.disk_size(digest) > max_output_size()) throw TooLarge();
  const std::lock_guard lock(write_mutex_);
  index_.use({Item::Kind::Blob, digest}, std::nullopt);
  return blobs_.contains(digest);
}

uint64_t Store::max_output_size() const {
  const uint64_t limit = max_size_;
  return limit == 0 ? UINT64_MAX : limit / 2;
}

Digest Store::put_bytes(std::string_view bytes) {
  return put_blob([&](const Sink& sink) { sink(bytes); }, bytes.size());
}

Digest Store::put_entry(const Digest& key, const pb::Entry& entry) {
  const Digest id = put_bytes(entry.SerializeAsString());
  const std::lock_guard lock(write_mutex_);
  index_.put_manifest(key, with_first(manifest(key), id));
  const std::lock_guard hits_lock(hits_mutex_);
  last_hits_.erase(key);
  return id;
}

void Store::note_wrong_hit(const Digest& key) {
  pb::Manifest manifest;
  manifest.set_had_wrong_hit(true);
  const std::lock_guard lock(write_mutex_);
  index_.put_manifest(key, manifest);
}

void Store::put_history(const Digest& key, const pb::History& history) {
  const std::lock_guard lock(write_mutex_);
  index_.put_history(key, history);
}

Digest Store::put_blob(const Source& source, uint64_t size, uint64_t max_disk_size) {
  BlobStore::Staged blob = blobs_.stage(source, size, max_disk_size);
  const std::lock_guard lock(write_mutex_);
  // In this order, a crash cannot leave a file that eviction does not know.
  index_.use({Item::Kind::Blob, blob.digest}, blob.disk_size);
  blobs_.commit(blob);
  return blob.digest;
}

void Store::record_hits() {
  std::vector<Hit> hits;
  {
    const std::lock_guard lock(hits_mutex_);
    hits.swap(hits_);
  }
  for (const Hit& hit : hits) {
    const std::lock_guard lock(write_mutex_);
    const std::optional<Digest> noted = unrecorded_hit(hit.key);
    const pb::Manifest latest = manifest(hit.key);
    if (contains(latest.entries(), hit.id.view())) {  // Else cleared or evicted since.
      for (const Digest& output : hit.outputs) index_.use({Item::Kind::Blob, output}, std::nullopt);
      index_.use({Item::Kind::Blob, hit.id}, std::nullopt);
      index_.put_manifest(hit.key, latest);
    }
    const std::lock_guard hits_lock(hits_mutex_);
    const auto last = last_hits_.find(hit.key);
    if (last != last_hits_.end() && last->second == noted) last_hits_.erase(last);
  }
}

void Store::clear() {
  std::string detached;
  {
    const std::lock_guard lock(write_mutex_);
    detached = blobs_.detach_all();
    index_.forget_all();
  }
  std::filesystem::remove_all(detached);
}

std::string Store::mend_record(const std::string& key) {
  const std::lock_guard lock(write_mutex_);
  return index_.mend(key);
}

std::string Store::mend_blob(const Digest& digest) {
  const std::string path = blob_path(blobs_.directory(), digest);
  const std::optional<FileStat> before = lstat_file(path);
  bool is_sound = true;
  try {
    read_blob(blobs_.directory(), digest, [](std::string_view) {});
  } catch (const std::runtime_error&) {
    is_sound = false;
  }
  const std::lock_guard lock(write_mutex_);
  if (!before || lstat_file(path) != before) return "";  // Evicted or stored anew meanwhile.
  const Item item{Item::Kind::Blob, digest};
  const bool is_known = index_.knows(item);
  if (is_sound && is_known) return "";
  std::filesystem::remove_all(path);
  if (is_known) index_.forget(item);
  return "blob " + digest.hex() + (is_sound ? " is unknown to the index" : " is damaged");
}

std::string Store::mend_totals() {
  if (index_.totals_agree()) return "";
  const std::lock_guard lock(write_mutex_);
  index_.recount();
  return "the index's totals are not the sum of its items";
}

pb::Totals Store::totals() {
  const std::lock_guard lock(write_mutex_);
  return index_.totals();
}

void Store::put_counters(const pb::Counters& counters) {
  const std::lock_guard lock(write_mutex_);
  index_.put_counters(counters);
}

}  // namespace kiln
