#pragma once

#include "daemon/pipeline/entry_finder.h"
#include "daemon/pipeline/last_compiles.h"

namespace kiln {

// A result from another checkout, or with other macros, may be right for a command that missed. Only the
// preprocessed text can tell, so that is asked for when such a result turns up, and at no other miss.
class NearMisses {
 public:
  NearMisses(Store& store, FileDigests& digests, EntryFinder& finder, LastCompiles& last_compiles)
      : store_(store), digests_(digests), finder_(finder), last_compiles_(last_compiles) {}

  std::optional<pb::Proof> propose(const Key& key, const pb::Lookup& lookup, const ParsedCommand& parsed);
  // If the command's proof holds, stores the result as the command's own.
  bool accept(const Key& key, const pb::Lookup& lookup, const ParsedCommand& parsed);

 private:
  struct NearMiss {
    EntryFinder::Candidate candidate;
    pb::Proof proof;
  };

  std::optional<NearMiss> find(const Key& key, const pb::Lookup& lookup, const ParsedCommand& parsed);
  std::optional<NearMiss> with_other_macros(const LastCompiles::Last& last, const pb::Lookup& lookup,
                                            const ParsedCommand& parsed);

  Store& store_;
  FileDigests& digests_;
  EntryFinder& finder_;
  LastCompiles& last_compiles_;
};

}  // namespace kiln
