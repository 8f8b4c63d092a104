#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "common/digest.h"
#include "common/files.h"
#include "common/roots.h"
#include "daemon/inputs/file_digests.h"
#include "proto/records.pb.h"

namespace kiln {

Digest listing_digest(const std::string& directory);

inline std::string_view digest_at(const pb::Directory& directory, size_t index) {
  return std::string_view(directory.digests()).substr(index * sizeof(Digest), sizeof(Digest));
}

// Walks paths as the kernel does, and keeps each directory, link and absent name that decided
// where they lead.
class PathFacts {
 public:
  enum class Kind { Absent, Directory, File, Special };
  struct Target {
    Kind kind = Kind::Absent;
    std::string path;  // Without links.
    Stamp stamp;
  };
  // The caller fills in all but the target.
  struct File {
    Target target;
    Digest digest;
    std::optional<int64_t> modified_s;  // If the output holds it.
    bool twin = false;
  };

  // Nothing above a root is recorded, and write_to() names each by its number.
  explicit PathFacts(const Roots& roots);

  const Target& resolve(const std::string& path);
  File& file(const Target& target);
  void add_listing(const Target& directory);
  // Takes over facts that were recorded earlier. Returns a path for which they no longer hold.
  std::optional<std::string> adopt(const pb::Directory& record, FileDigests& digests);

  // Whether a path entered or left a root by a link or "..", which in another checkout may lead elsewhere.
  bool crossed_a_root() const { return crossed_a_root_; }
  int64_t last_link_change_ns() const { return last_link_change_ns_; }
  // In the order in which write_to() stores them.
  std::vector<File*> files();
  void write_to(pb::Inputs& inputs) const;

 private:
  struct Directory {
    std::string absent;
    std::string links;
    std::map<std::string, File, std::less<>> files;
    std::string listing;
    bool needed = false;
  };

  const Target& walk(const std::string& path, int links);
  Target step(const Target& parent, std::string_view name, int links);
  void need(const std::string& directory);

  bool is_root(const std::string& path) const { return contains(roots_.directories(), path); }

  const Roots& roots_;
  bool crossed_a_root_ = false;
  std::unordered_map<std::string, Target> targets_;
  std::map<std::string, Directory> directories_;
  int64_t last_link_change_ns_ = 0;
};

}  // namespace kiln
