#pragma once

#include <unordered_map>

#include "daemon/model/invocation.h"
#include "daemon/model/key.h"
#include "daemon/pipeline/entry_comparison.h"
#include "daemon/store/store.h"
#include "proto/local.pb.h"

namespace kiln {

// The key under which a source's latest results are known, here and in a shared cache.
Digest source_key(const std::string& source, const PathMap& path_map);

// Remembers what each source was last compiled from, to tell why the next compile misses.
class LastCompiles {
 public:
  struct Last {
    pb::History history;
    bool has_same_output = false;
    bool is_of_this_checkout = true;
  };

  explicit LastCompiles(Store& store) : store_(store) {}

  // `entry` is the id of the result, or else `unstored` says why there is none. Never waits for the disk.
  void note(const pb::Command& command, const Invocation& invocation, const Key& key,
            const std::string& entry, const std::string& unstored = "");
  // Writes what has been noted.
  void flush();
  void clear();

  // Why `report`'s compile missed. `now` has its key's parts, and its inputs if they are known.
  Changes explain(const pb::Report& report, const Invocation& invocation, const Key& key,
                  const pb::Entry& now);
  // With the inputs, unless they are gone.
  std::optional<pb::Entry> find(const Digest& name);
  // That to the same output, that of the same source, and that of an equal one in any checkout, as far as
  // there are such.
  std::vector<Last> all_of(const pb::Command& command, const Invocation& invocation, const Key& key);

 private:
  pb::History history_of(const Digest& name);
  pb::Entry entry_of(const pb::History& history) const;

  Store& store_;
  std::mutex mutex_;
  std::unordered_map<Digest, pb::History> pending_;
  std::unordered_map<Digest, Digest> noted_;  // Saves writing the same again at every hit.
};

}  // namespace kiln
