#pragma once

#include <string>
#include <unordered_map>

namespace kiln {

// Tells which absolute paths mean the same to a traced process as to us. Those that lead into /proc do not:
// there "self" is whoever looks.
class PathViews {
 public:
  bool is_shared(const std::string& path) { return !resolved(path, 0).empty(); }

 private:
  // Without links, or empty if the path is not shared.
  std::string resolved(const std::string& path, int links);

  std::unordered_map<std::string, std::string> known_;
};

}  // namespace kiln
