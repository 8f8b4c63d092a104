#pragma once

#include <map>
#include <mutex>
#include <set>

#include "daemon/remote/view.h"

namespace kiln {

// Remembers the libraries and other system files that each tool has turned out to need, by the key of
// its probes. What is stale or missing here costs time only, since every run is checked.
class ToolNeeds {
 public:
  bool knows(const std::string& key);
  void learn_from_probes(const std::string& key, const pb::Sightings& sightings);
  // Keeps only what other compiles are likely to need too.
  void learn_from_gaps(const std::string& key, const pb::Sightings& gaps);
  void add_to(const std::string& key, View& view);

 private:
  struct Needs {
    std::set<std::string> paths;
    std::set<std::string> listed;
  };

  std::mutex mutex_;
  std::map<std::string, Needs> needs_;
};

// What the kernel loads to start a program. No trace shows it.
std::string interpreter_of(const std::string& program);

}  // namespace kiln
