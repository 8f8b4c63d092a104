#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "common/base/digest.h"
#include "proto/records.pb.h"

namespace rocksdb {
class DB;
class Status;
class WriteBatch;
}  // namespace rocksdb

namespace kiln {

// Something that takes space and is evicted by itself.
struct Item {
  enum class Kind : char { Manifest = 'm', Blob = 'b', History = 'h' };
  Kind kind;
  Digest digest;
};

struct DamagedIndex : std::runtime_error {
  using runtime_error::runtime_error;
};

// Manifests, histories, counters, and the order in which items were last used, in RocksDB.
// Reads may run at any time. The caller lets one thread at a time call the rest.
class Index {
 public:
  // Throws DamagedIndex if the files are at fault, and not the disk or its permissions.
  explicit Index(const std::string& directory);
  ~Index();

  static bool exists(const std::string& directory);
  // The next daemon finds none.
  void discard() const;
  // Whether RocksDB has met a file that it cannot make sense of.
  bool is_damaged() const { return is_damaged_; }
  // Whether its directory was deleted, or another was unpacked over it.
  bool is_displaced() const;

  pb::Manifest manifest(const Digest& key) const;
  pb::History history(const Digest& key) const;
  pb::Counters counters() const;

  uint64_t max_size() const;
  const pb::Totals& totals() const { return totals_; }
  void put_counters(const pb::Counters& counters);
  void put_max_size(uint64_t bytes);
  void put_manifest(const Digest& key, const pb::Manifest& manifest);
  void put_history(const Digest& key, const pb::History& history);
  // Makes the item the most recently used. Without a size, it does nothing to an unknown item.
  void use(const Item& item, std::optional<uint64_t> size);
  // Until `visit` returns false. It writes nothing.
  void visit_oldest_first(const std::function<bool(const Item&)>& visit);
  void forget(const Item& item);
  // Keeps the counters.
  void forget_all();

  // These three are reads.
  std::vector<std::string> keys_after(const std::string& key, size_t limit) const;
  bool knows(const Item& item) const;
  bool totals_agree() const;
  // Removes the record if it is damaged or at odds with the others, and then says what was wrong.
  std::string mend(const std::string& key);
  void recount();

 private:
  void require(const rocksdb::Status& status) const;
  template <typename Message>
  std::optional<Message> get(const std::string& key) const;
  std::optional<std::string> get_bytes(const std::string& key) const;
  // As they are recorded, and as the items add up, at one moment.
  std::pair<pb::Totals, pb::Totals> both_totals() const;
  std::string fault_of(const std::string& key, const std::string& value) const;
  void write(rocksdb::WriteBatch& batch, const pb::Totals& totals);
  void put_record(const Item& item, const std::string& bytes);
  void put_usage(const Item& item, std::optional<uint64_t> size, rocksdb::WriteBatch& batch);

  const std::string directory_;
  std::unique_ptr<rocksdb::DB> database_;
  uint64_t lock_inode_ = 0;
  mutable std::atomic<bool> is_damaged_ = false;
  pb::Totals totals_;
  std::string oldest_;  // Searching from here skips the tombstones of earlier evictions.
};

}  // namespace kiln
