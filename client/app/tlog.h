#pragma once

#include "common/os/environment.h"
#include "common/os/process.h"
#include "proto/local.pb.h"

namespace kiln {

// MSBuild learns what a compile read by watching it, and would see nothing of a hit. With KILN_TLOG_DIR
// set, these write the logs that its tracker would. They never fail the compile.
class Tlogs {
 public:
  Tlogs(const CommandLine& compiler, const Environment& environment, const std::string& directory);

  bool are_wanted() const { return !folder_.empty(); }
  void write(const pb::Dependencies& dependencies) const;
  // Leaves the command's sources without logs, so that MSBuild compiles them again next time.
  void write_as_unknown() const;

 private:
  std::string path_of(const std::string& source, const char* kind) const;
  void write_one(const std::string& source, const char* kind, const Strings& paths) const;

  const CommandLine& compiler_;
  const Environment& environment_;
  const std::string& directory_;
  std::string folder_;
};

}  // namespace kiln
