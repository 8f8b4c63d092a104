#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/os/process.h"
#include "daemon/inputs/facts/pragma_once_aliases.h"
#include "daemon/inputs/files/file_knowledge.h"
#include "daemon/inputs/files/file_watcher.h"
#include "daemon/model/reason.h"
#include "proto/local.pb.h"

namespace kiln {

// Tests recorded facts. With nothing changed on a local disk, that takes one stat for each directory, and one
// for each file that is not being watched.
class InputChecker {
 public:
  explicit InputChecker(FileKnowledge& knowledge) : knowledge_(knowledge) {}

  // Fails with the first thing that is no longer as recorded. The place is for check_place().
  Result<void> check(const pb::Inputs& inputs, const pb::Lookup& lookup);

 private:
  // The state of one call to check().
  struct Pass {
    uint64_t epoch;
    bool ignores_times;
    bool has_our_rights;
    int64_t now_ns = 0;
    PragmaOnceAliases aliases;
  };

  // Whether a listing of the directory shows that all these names are absent. False if it cannot tell.
  bool is_absence_listed(const std::string& path, const std::string& absent);

  // These return the changed path or name.
  std::optional<std::string> check_directory(const std::string& path, const pb::Directory& directory,
                                             Pass& state);
  std::optional<std::string> check_names(const std::string& path, const pb::Directory& directory,
                                         const FileStat& stamp, const Pass& state);
  std::optional<std::string> check_files(const std::string& path, const pb::Directory& directory,
                                         Pass& state);
  std::optional<std::string> check_contents(const std::string& path, const pb::Directory& directory,
                                            const std::vector<FileStat>& stamps, const Pass& state);
  std::optional<std::string> find_new_variable(const pb::Inputs& inputs, const pb::Command& command);

  FileKnowledge& knowledge_;
  const std::string own_rights_ = own_access_rights();
  FileWatcher watcher_;
  // Each key mixes recorded facts with the stamps under which they were found to hold.
  Memo<bool> proofs_{400'000};
};

}  // namespace kiln
