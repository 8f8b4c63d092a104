#pragma once

#include <map>

#include "daemon/reapi/blob_service.h"

namespace kiln {

// Builds the Directory messages of an action's input root.
class TreeBuilder {
 public:
  // `path` is absolute, without "." or "..".
  void add_file(std::string_view path, const re::Digest& digest, bool is_executable);
  // Adds each directory to `blobs`, and returns the root's digest.
  re::Digest finish(std::vector<Upload>& blobs) const;

 private:
  std::map<std::string, re::FileNode> files_;
  std::map<std::string, TreeBuilder> directories_;
};

}  // namespace kiln
