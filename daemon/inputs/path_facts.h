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

  PathFacts();

  const Target& resolve(const std::string& path) { return resolve(path, 0); }
  // The record of a file that resolve() found. Its digest is for the caller to fill in.
  pb::File& file(const Target& target);
  void add_listing(const Target& directory);

  int64_t last_link_change_ns() const { return last_link_change_ns_; }
  // Visits files in the order in which move_into() stores them.
  void for_each_file(const std::function<void(const Target&, pb::File&)>& visit);
  void move_into(pb::Inputs& inputs);

 private:
  const Target& resolve(const std::string& path, int links);
  Target step(const Target& parent, std::string_view name, int links);

  std::unordered_map<std::string, Target> targets_;
  std::unordered_map<std::string, pb::File*> files_;
  std::map<std::string, pb::Directory> directories_;
  int64_t last_link_change_ns_ = 0;
};

}  // namespace kiln
