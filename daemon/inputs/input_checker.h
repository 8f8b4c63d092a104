#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/process.h"
#include "daemon/inputs/file_knowledge.h"
#include "daemon/inputs/file_watcher.h"
#include "daemon/inputs/twins.h"
#include "daemon/model/reason.h"
#include "proto/local.pb.h"

namespace kiln {

inline constexpr std::string_view kTiedToCheckout = "the result depends on the path of its checkout";

// Tests recorded facts. With nothing changed on a local disk, that takes one stat for each directory, and one
// for each file that is not being watched.
class InputChecker {
 public:
  explicit InputChecker(FileKnowledge& knowledge) : knowledge_(knowledge) {}

  // The first thing that is no longer as recorded, if any.
  std::optional<Refusal> find_change(const pb::Inputs& inputs, const pb::Lookup& lookup);

 private:
  // The state of one call to find_change().
  struct Check {
    uint64_t epoch;
    bool ignores_times;
    bool has_our_rights;
    int64_t now_ns = 0;
    Twins twins;
  };

  // Whether a listing of the directory shows that all these names are absent. False if it cannot tell.
  bool is_absence_listed(const std::string& path, const std::string& absent);

  // These return the changed path or name.
  std::optional<std::string> check_directory(const std::string& path, const pb::Directory& directory,
                                             Check& check);
  std::optional<std::string> check_names(const std::string& path, const pb::Directory& directory,
                                         const Stamp& stamp, const Check& check);
  std::optional<std::string> check_files(const std::string& path, const pb::Directory& directory,
                                         Check& check);
  std::optional<std::string> check_contents(const std::string& path, const pb::Directory& directory,
                                            const std::vector<Stamp>& stamps, const Check& check);
  std::optional<std::string> find_new_variable(const pb::Inputs& inputs, const pb::Command& command);

  FileKnowledge& knowledge_;
  const std::string own_rights_ = own_access_rights();
  FileWatcher watcher_;
  // Each key mixes recorded facts with the stamps under which they were found to hold.
  Memo<bool> proofs_{400'000};
};

}  // namespace kiln
