#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "common/base/digest.h"
#include "common/base/path_map.h"
#include "common/os/files.h"
#include "daemon/inputs/files/file_digests.h"
#include "proto/records.pb.h"

namespace kiln {

inline std::string_view digest_at(const pb::Directory& directory, size_t index) {
  return std::string_view(directory.digests()).substr(index * sizeof(Digest), sizeof(Digest));
}

// As a TIMED file's entry has it.
inline int64_t recorded_time(const FileStat& stamp, int flags) {
  return (flags & pb::DATED) != 0 ? stamp.modified_ns : stamp.modified_ns / kSecondNs;
}

// Walks paths as the kernel does, and keeps each directory, link and absent name that decided
// where they lead.
class PathFacts {
 public:
  enum class Kind { Absent, Denied, Directory, File, Special };
  struct Target {
    Kind kind = Kind::Absent;
    std::string path;  // Without links.
    FileStat stamp;
    RootSet by_link = 0;  // The roots whose paths a link on the way holds.
  };
  // The caller fills in all but the target.
  struct File {
    Target target;
    std::optional<Digest> digest;
    int flags = pb::PLAIN;        // Those of pb::FileFlag, apart from EXECUTABLE.
    std::optional<int64_t> time;  // To record in place of the present one.

    // False if the file cannot be read, or has changed.
    bool hash(FileDigests& digests) {
      if (!digest) digest = digests.of(target.path, target.stamp);
      return digest.has_value();
    }
  };

  // Nothing above a root is recorded, and write_to() names each by its number. A root may be a link to an
  // earlier one.
  explicit PathFacts(const PathMap& path_map);

  const Target& resolve(const std::string& path);
  File& file(const Target& target);
  // Nothing if it cannot be listed.
  std::optional<Digest> add_listing(const Target& directory);
  // Takes over facts that were recorded earlier. Returns a path for which they no longer hold.
  std::optional<std::string> adopt(const pb::Directory& record, FileDigests& digests);

  // A path that enters or leaves a root by a link or ".." may lead elsewhere in another checkout.
  struct Crossings {
    RootSet left = 0;
    RootSet entered_by_name = 0;
    RootSet left_by_link = 0;
  };
  const Crossings& crossings() const { return crossings_; }
  // The roots within which anything was looked at.
  RootSet entered() const;
  // A link on the way that was made, or a directory that was renamed, since then. Either may have been gone
  // for a moment without a trace in the stamps of the files behind it.
  std::optional<std::string> find_rerouting(int64_t since_ns) const;

  // In the order in which write_to() stores them.
  std::vector<File*> files();
  void write_to(pb::Inputs& inputs) const;

 private:
  struct Directory {
    std::string absent;
    std::string denied;
    std::string links;
    std::map<std::string, File, std::less<>> files;
    std::string listing;
    bool needed = false;
  };

  const Target& walk(const std::string& path, int links);
  Target step(const Target& parent, std::string_view name, int links);
  void need(const std::string& directory);

  // Empty if it is no root.
  RootSet root_at(const std::string& path) const;

  const PathMap& path_map_;
  Crossings crossings_;
  std::unordered_map<std::string, Target> targets_;
  std::map<std::string, Directory> directories_;
  std::vector<std::pair<std::string, FileStat>> waypoints_;  // Links and directories.
};

}  // namespace kiln
