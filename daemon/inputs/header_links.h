#pragma once

#include <memory>
#include <set>
#include <string>
#include <unordered_map>

#include "common/text.h"
#include "daemon/inputs/memo.h"
#include "daemon/inputs/source_scan.h"

namespace kiln {

// gcc opens a system header by its real path when that is shorter, so a trace can lack the link that
// led there. This finds the links that an include could have gone through.
class HeaderLinks {
 public:
  struct Header {
    std::string directory;
    std::shared_ptr<const SourceScan> scan;
  };

  // Paths through a link: a name from a header, under that header's directory or a searched one.
  // Links right in a searched directory come too, for names that macros paste together.
  Strings find(const std::set<std::string>& searched, const std::vector<Header>& headers);

 private:
  // The links and subdirectories of a directory, sorted by name.
  using Listing = std::shared_ptr<const std::vector<DirectoryEntry>>;
  using Listings = std::unordered_map<std::string, Listing>;

  const std::vector<DirectoryEntry>& listing(const std::string& directory, Listings& seen);
  bool crosses_link(const std::string& directory, std::string_view name, Listings& seen);

  Memo<Listing> listings_{10'000};
};

}  // namespace kiln
