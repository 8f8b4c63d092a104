#pragma once

#include <optional>

#include "daemon/inputs/file_digests.h"
#include "daemon/inputs/file_watcher.h"
#include "daemon/inputs/twins.h"
#include "daemon/model/reason.h"
#include "proto/local.pb.h"

namespace kiln {

inline constexpr std::string_view kTiedToCheckout = "the result depends on the path of its checkout";

// Tests recorded facts. With nothing changed, that takes one stat for each directory, and one
// for each file that is not being watched.
class InputChecker {
 public:
  explicit InputChecker(FileDigests& digests) : digests_(digests) {}

  // The first thing that is no longer as recorded, if any.
  std::optional<Refusal> find_change(const pb::Inputs& inputs, const pb::Lookup& lookup);

 private:
  // These return the changed path.
  std::optional<std::string> check_directory(const std::string& path, const pb::Directory& directory,
                                             bool ignore_times, Twins& twins);
  std::optional<std::string> check_files(const std::string& path, const pb::Directory& directory,
                                         bool ignore_times, Twins& twins, int64_t now_ns);
  std::optional<std::string> check_names(const std::string& path, const pb::Directory& directory,
                                         const Stamp& stamp, int64_t now_ns);
  std::optional<std::string> check_contents(const std::string& path, const pb::Directory& directory,
                                            const std::vector<Stamp>& stamps, int64_t now_ns);

  FileDigests& digests_;
  FileWatcher watcher_;
  // Each key mixes recorded facts with the stamps under which they were found to hold.
  Memo<bool> proofs_{400'000};
};

}  // namespace kiln
