#include "daemon/store/index.h"

#include <fmt/format.h>
#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>
#include <rocksdb/write_batch.h>

#include <algorithm>

#include "common/os/files.h"

namespace kiln {
namespace {

// Keys, by their first byte:
//   C, T         Counters and Totals
//   L            a Usage whose size is the limit
//   h KEY        History
//   l TIME       the item last used at that time
//   m KEY        Manifest
//   u KIND ID    Usage
constexpr const char* kCountersKey = "C";
constexpr const char* kLimitKey = "L";
constexpr const char* kTotalsKey = "T";

std::string name_of(const Item& item) { return static_cast<char>(item.kind) + item.digest.raw(); }
std::string usage_key(const Item& item) { return 'u' + name_of(item); }
std::string order_key(uint64_t time) { return fmt::format("l{:016x}", time); }

std::optional<Item> item_named(std::string_view name) {
  if (name.size() != 1 + sizeof(Digest) || name.find_first_of("bhm") != 0) return std::nullopt;
  return Item{static_cast<Item::Kind>(name[0]), Digest::from_raw(name.substr(1))};
}

std::string in_words(const Item& item) {
  const char* kind = item.kind == Item::Kind::Blob       ? "blob "
                     : item.kind == Item::Kind::Manifest ? "manifest "
                                                         : "history ";
  return kind + item.digest.hex();
}

bool is_well_formed(Item::Kind kind, const std::string& value) {
  if (kind == Item::Kind::History) return pb::History().ParseFromString(value);
  pb::Manifest manifest;
  return manifest.ParseFromString(value) &&
         std::ranges::all_of(manifest.entries(),
                             [](const std::string& id) { return id.size() == sizeof(Digest); });
}

uint64_t inode_of(const std::string& path) { return stat_file(path).value_or(FileStat{}).inode; }

class NoLog final : public rocksdb::Logger {
  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

// Records are small, and a cache may be limited to a few megabytes.
rocksdb::Options small_footprint() {
  rocksdb::Options options;
  options.create_if_missing = true;
  options.write_buffer_size = 2 << 20;
  options.max_bytes_for_level_base = 16 << 20;
  options.target_file_size_base = 4 << 20;
  options.max_manifest_file_size = 1 << 20;
  options.allow_fallocate = false;
  options.compression = rocksdb::kNoCompression;
  options.max_file_opening_threads = 1;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.info_log = std::make_shared<NoLog>();
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = rocksdb::NewLRUCache(8 << 20);
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

// Older releases of RocksDB take only a plain pointer, and newer ones only a unique_ptr.
template <typename Database>
rocksdb::Status open_database(const std::string& directory, std::unique_ptr<Database>& database) {
  if constexpr (requires { Database::Open(small_footprint(), directory, &database); }) {
    return Database::Open(small_footprint(), directory, &database);
  } else {
    Database* opened = nullptr;
    rocksdb::Status status = Database::Open(small_footprint(), directory, &opened);
    database.reset(opened);
    return status;
  }
}

}  // namespace

void Index::require(const rocksdb::Status& status) const {
  if (status.IsCorruption() || status.IsPathNotFound()) is_damaged_ = true;
  if (!status.ok()) throw std::runtime_error("the cache's index: " + status.ToString());
}

std::optional<std::string> Index::get_bytes(const std::string& key) const {
  std::string value;
  const rocksdb::Status status = database_->Get({}, key, &value);
  if (status.IsNotFound()) return std::nullopt;
  require(status);
  return value;
}

template <typename Message>
std::optional<Message> Index::get(const std::string& key) const {
  const std::optional<std::string> value = get_bytes(key);
  Message message;
  return value && message.ParseFromString(*value) ? std::optional(std::move(message)) : std::nullopt;
}

Index::Index(const std::string& directory) : directory_(directory), oldest_(order_key(0)) {
  const rocksdb::Status status = open_database(directory, database_);
  try {
    require(status);
    totals_ = get<pb::Totals>(kTotalsKey).value_or(pb::Totals());
    max_size();
    counters();
  } catch (const std::runtime_error& error) {
    if (is_damaged_ || (!status.ok() && !status.IsIOError())) throw DamagedIndex(error.what());
    throw;
  }
  lock_inode_ = inode_of(directory_ + "/LOCK");
}

// RocksDB drops a damaged part of its log without a word, so nothing is left in there.
Index::~Index() { database_->Flush({}).PermitUncheckedError(); }

bool Index::exists(const std::string& directory) { return stat_file(directory + "/CURRENT").has_value(); }

void Index::discard() const { remove_file(directory_ + "/CURRENT"); }

bool Index::is_displaced() const { return inode_of(directory_ + "/LOCK") != lock_inode_; }

uint64_t Index::max_size() const { return get<pb::Usage>(kLimitKey).value_or(pb::Usage()).size(); }

void Index::put_max_size(uint64_t bytes) {
  pb::Usage limit;
  limit.set_size(bytes);
  rocksdb::WriteBatch batch;
  batch.Put(kLimitKey, limit.SerializeAsString());
  write(batch, totals_);
}

pb::Manifest Index::manifest(const Digest& key) const {
  return get<pb::Manifest>(name_of({Item::Kind::Manifest, key})).value_or(pb::Manifest());
}

pb::Counters Index::counters() const { return get<pb::Counters>(kCountersKey).value_or(pb::Counters()); }

void Index::put_counters(const pb::Counters& counters) {
  require(database_->Put({}, kCountersKey, counters.SerializeAsString()));
}

pb::History Index::history(const Digest& key) const {
  return get<pb::History>(name_of({Item::Kind::History, key})).value_or(pb::History());
}

void Index::put_manifest(const Digest& key, const pb::Manifest& manifest) {
  put_record({Item::Kind::Manifest, key}, manifest.SerializeAsString());
}

void Index::put_history(const Digest& key, const pb::History& history) {
  put_record({Item::Kind::History, key}, history.SerializeAsString());
}

void Index::put_record(const Item& item, const std::string& bytes) {
  constexpr uint64_t kBookkeeping = 100;  // Its name, and its records of use.
  rocksdb::WriteBatch batch;
  batch.Put(name_of(item), bytes);
  put_usage(item, bytes.size() + kBookkeeping, batch);
}

void Index::use(const Item& item, std::optional<uint64_t> size) {
  rocksdb::WriteBatch batch;
  put_usage(item, size, batch);
}

void Index::put_usage(const Item& item, std::optional<uint64_t> size, rocksdb::WriteBatch& batch) {
  const std::optional<pb::Usage> before = get<pb::Usage>(usage_key(item));
  if (!before && !size) return;
  pb::Totals totals = totals_;
  totals.set_clock(totals.clock() + 1);
  pb::Usage usage;
  usage.set_last_use(totals.clock());
  usage.set_size(size ? *size : before->size());
  totals.set_size(totals.size() + usage.size() - (before ? before->size() : 0));
  if (!before && item.kind == Item::Kind::Manifest) totals.set_manifests(totals.manifests() + 1);
  if (before) batch.Delete(order_key(before->last_use()));
  batch.Put(order_key(usage.last_use()), name_of(item));
  batch.Put(usage_key(item), usage.SerializeAsString());
  write(batch, totals);
}

void Index::visit_oldest_first(const std::function<bool(const Item&)>& visit) {
  const std::unique_ptr<rocksdb::Iterator> cursor(database_->NewIterator({}));
  bool is_first = true;
  for (cursor->Seek(oldest_); cursor->Valid() && cursor->key().starts_with("l"); cursor->Next()) {
    const std::string key = cursor->key().ToString();
    const std::string name = cursor->value().ToString();
    const std::optional<Item> item = item_named(name);
    if (!item || !fault_of(key, name).empty()) continue;
    if (std::exchange(is_first, false)) oldest_ = key;
    if (!visit(*item)) return;
  }
  require(cursor->status());
}

void Index::forget(const Item& item) {
  const std::optional<pb::Usage> usage = get<pb::Usage>(usage_key(item));
  if (!usage) return;
  pb::Totals totals = totals_;
  totals.set_size(totals.size() - usage->size());
  rocksdb::WriteBatch batch;
  batch.Delete(order_key(usage->last_use()));
  batch.Delete(usage_key(item));
  if (item.kind != Item::Kind::Blob) batch.Delete(name_of(item));
  if (item.kind == Item::Kind::Manifest) totals.set_manifests(totals.manifests() - 1);
  write(batch, totals);
}

void Index::forget_all() {
  pb::Totals totals;
  totals.set_clock(totals_.clock());
  rocksdb::WriteBatch batch;
  batch.DeleteRange("a", "z");
  write(batch, totals);
  require(database_->CompactRange({}, nullptr, nullptr));
}

std::vector<std::string> Index::keys_after(const std::string& key, size_t limit) const {
  std::vector<std::string> keys;
  const std::unique_ptr<rocksdb::Iterator> cursor(database_->NewIterator({}));
  for (cursor->Seek(key + '\0'); cursor->Valid() && keys.size() < limit; cursor->Next())
    keys.push_back(cursor->key().ToString());
  require(cursor->status());
  return keys;
}

bool Index::knows(const Item& item) const { return get<pb::Usage>(usage_key(item)).has_value(); }

std::string Index::fault_of(const std::string& key, const std::string& value) const {
  if (key == kTotalsKey || key == kLimitKey) return "";
  if (key == kCountersKey) return pb::Counters().ParseFromString(value) ? "" : "the statistics are damaged";
  const bool is_order = key.starts_with('l');
  const bool is_usage = key.starts_with('u');
  const std::optional<Item> item = item_named(is_order ? value : key.substr(is_usage ? 1 : 0));
  if (!item) return "the index has a record that names nothing";
  const std::optional<pb::Usage> usage = get<pb::Usage>(usage_key(*item));
  if (is_order) {
    const bool is_current = usage && order_key(usage->last_use()) == key;
    return is_current ? "" : in_words(*item) + " has a stale place in the order of eviction";
  }
  if (!usage) return in_words(*item) + " has no record of its size";
  if (!is_usage) return is_well_formed(item->kind, value) ? "" : in_words(*item) + " is damaged";
  if (get_bytes(order_key(usage->last_use())) != name_of(*item))
    return in_words(*item) + " would never be evicted";
  const bool is_held = item->kind == Item::Kind::Blob || get_bytes(name_of(*item));
  return is_held ? "" : in_words(*item) + " is counted but missing";
}

std::string Index::mend(const std::string& key) {
  const std::optional<std::string> value = get_bytes(key);
  std::string fault = value ? fault_of(key, *value) : "";
  if (fault.empty()) return fault;
  const std::optional<Item> item = item_named(key.substr(key.starts_with('u') ? 1 : 0));
  if (item && knows(*item)) {
    forget(*item);
  }
  require(database_->Delete({}, key));
  return fault;
}

std::pair<pb::Totals, pb::Totals> Index::both_totals() const {
  pb::Totals recorded;
  pb::Totals counted;
  const std::unique_ptr<rocksdb::Iterator> cursor(database_->NewIterator({}));
  cursor->Seek(kTotalsKey);
  if (cursor->Valid() && cursor->key() == kTotalsKey && !recorded.ParseFromString(cursor->value().ToString()))
    recorded.Clear();
  counted.set_clock(recorded.clock());
  for (cursor->Seek("u"); cursor->Valid() && cursor->key().starts_with("u"); cursor->Next()) {
    pb::Usage usage;
    if (!usage.ParseFromString(cursor->value().ToString())) continue;
    counted.set_size(counted.size() + usage.size());
    counted.set_manifests(counted.manifests() + (cursor->key().starts_with("um") ? 1 : 0));
    counted.set_clock(std::max(counted.clock(), usage.last_use()));
  }
  require(cursor->status());
  return {recorded, counted};
}

bool Index::totals_agree() const {
  const auto [recorded, counted] = both_totals();
  return recorded.SerializeAsString() == counted.SerializeAsString();
}

void Index::recount() {
  rocksdb::WriteBatch batch;
  write(batch, both_totals().second);
}

void Index::write(rocksdb::WriteBatch& batch, const pb::Totals& totals) {
  batch.Put(kTotalsKey, totals.SerializeAsString());
  const rocksdb::Status status = database_->Write({}, &batch);
  if (!status.ok()) database_->Resume();  // Else a disk that was full once stops all later writes.
  require(status);
  totals_ = totals;
}

}  // namespace kiln
