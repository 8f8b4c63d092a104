#pragma once

#include <set>
#include <string>

#include "common/base/path_map.h"
#include "daemon/inputs/files/file_kinds.h"
#include "daemon/inputs/files/pattern_search.h"

// A result is shared between checkouts unless something spells out a path into this one.
namespace kiln {

// Looks for the roots, and for other marks, in one pass over a stream.
class RootSearch {
 public:
  // `inner` are roots that a relative name could lead into.
  RootSearch(const PathMap& path_map, RootSet inner, const Strings& marks = {});

  void feed(std::string_view bytes) { search_.feed(bytes); }
  bool has_mark(size_t index) const { return search_.has_found(index); }
  RootSet by_path() const { return found(paths_); }
  RootSet by_name() const { return found(names_); }

 private:
  // The index of each pattern, and its root.
  using Owners = std::vector<std::pair<size_t, RootSet>>;

  Strings list_patterns(const PathMap& path_map, RootSet inner, Strings patterns);
  RootSet found(const Owners& owners) const;

  Owners paths_;
  Owners names_;
  PatternSearch search_;
};

// The roots that lie below one of these directories.
RootSet roots_below(const PathMap& path_map, const std::set<std::string>& directories);

class RootMentions {
 public:
  struct Answer {
    RootSet by_path = 0;
    RootSet by_name = 0;
  };

  // What a source, script or wrapper names. Throws ChangedFile.
  Answer in_file(const HashedFile& file, const PathMap& path_map, RootSet inner);

 private:
  Memo<Answer> answers_{100'000};
};

}  // namespace kiln
