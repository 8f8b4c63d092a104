#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/digest.h"
#include "proto/records.pb.h"

namespace rocksdb {
class DB;
class WriteBatch;
}  // namespace rocksdb

namespace kiln {

// Something that takes space and is evicted by itself.
struct Item {
  enum class Kind : char { Manifest = 'm', Blob = 'b', History = 'h' };
  Kind kind;
  Digest digest;
};

// Manifests, histories, counters, and the order in which items were last used, in RocksDB.
// Reads may run at any time. The caller lets one thread at a time call the rest.
class Index {
 public:
  explicit Index(const std::string& directory);
  ~Index();

  pb::Manifest manifest(const Digest& key) const;
  pb::History history(const Digest& key) const;
  pb::Counters counters() const;

  const pb::Totals& totals() const { return totals_; }
  void put_counters(const pb::Counters& counters);
  void put_manifest(const Digest& key, const pb::Manifest& manifest);
  void put_history(const Digest& key, const pb::History& history);
  // Makes the item the most recently used. Without a size, it does nothing to an unknown item.
  void use(const Item& item, std::optional<uint64_t> size);
  std::optional<Item> least_recently_used();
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
  template <typename Message>
  std::optional<Message> get(const std::string& key) const;
  std::optional<std::string> get_bytes(const std::string& key) const;
  // As they are recorded, and as the items add up, at one moment.
  std::pair<pb::Totals, pb::Totals> both_totals() const;
  std::string fault_of(const std::string& key, const std::string& value) const;
  void write(rocksdb::WriteBatch& batch, const pb::Totals& totals);
  void put_record(const Item& item, const std::string& bytes);
  void put_usage(const Item& item, std::optional<uint64_t> size, rocksdb::WriteBatch& batch);

  std::unique_ptr<rocksdb::DB> database_;
  pb::Totals totals_;
  std::string oldest_;  // Searching from here skips the tombstones of earlier evictions.
};

}  // namespace kiln
