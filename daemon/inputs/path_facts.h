#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "common/digest.h"
#include "common/files.h"
#include "proto/records.pb.h"

namespace kiln {

Digest listing_digest(const std::string& directory);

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
    bool timed = false;
    bool twin = false;
  };

  PathFacts();

  const Target& resolve(const std::string& path);
  File& file(const Target& target);
  void add_listing(const Target& directory);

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

  std::unordered_map<std::string, Target> targets_;
  std::map<std::string, Directory> directories_;
  int64_t last_link_change_ns_ = 0;
};

}  // namespace kiln
