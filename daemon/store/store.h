#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "daemon/store/blob_store.h"
#include "daemon/store/index.h"
#include "daemon/store/layout.h"

namespace kiln {

// The cache's contents, for any number of threads. Reading never waits for writing or eviction.
// Items are evicted one by one, so a manifest or an entry may name a blob that is gone.
class Store {
 public:
  explicit Store(const std::string& cache_directory);

  const std::string& directory() const { return claim_.directory; }
  const std::string& blob_directory() const { return blobs_.directory(); }
  pb::Manifest manifest(const Digest& key) const { return index_.manifest(key); }
  // False if it is gone or damaged.
  bool read_entry(const Digest& id, pb::Entry& entry) const;
  bool has_outputs(const pb::Outputs& outputs) const;
  // Takes effect at the next maintain().
  void note_hit(const Digest& key, const Digest& id, const pb::Outputs& outputs);

  // Stores nothing if `source` throws.
  Digest put_blob(const Source& source, uint64_t size);
  Digest put_file(const std::string& path);
  Digest put_bytes(std::string_view bytes);
  // Returns its id.
  Digest put_entry(const Digest& key, const pb::Entry& entry);

  pb::History history(const Digest& key) const { return index_.history(key); }
  void put_history(const Digest& key, const pb::History& history);

  // 0 means no limit.
  void set_max_size(uint64_t bytes) { max_size_ = bytes; }
  uint64_t max_size() const { return max_size_; }
  // Records the hits noted so far, then evicts down to the limit.
  void maintain();
  void clear();

  pb::Totals totals();
  pb::Counters counters() const { return index_.counters(); }
  void put_counters(const pb::Counters& counters);

  // For `kiln verify`. Each mend returns the damage that it found and removed, or nothing.
  std::vector<std::string> index_keys_after(const std::string& key, size_t limit) const {
    return index_.keys_after(key, limit);
  }
  std::string mend_record(const std::string& key);
  std::string mend_blob(const Digest& digest);
  std::string mend_totals();

 private:
  struct Hit {
    Digest key;
    Digest id;
    std::vector<Digest> outputs;
  };

  void put_first(const Digest& key, const Digest& id);
  void record_hits();
  bool evict_one_above(uint64_t size);

  StoreClaim claim_;
  BlobStore blobs_;
  Index index_;
  std::mutex write_mutex_;  // Held for one item at a time.
  std::mutex hits_mutex_;
  std::vector<Hit> hits_;
  std::atomic<uint64_t> max_size_ = 0;
};

}  // namespace kiln
