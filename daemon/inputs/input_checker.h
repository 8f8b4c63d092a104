#pragma once

#include <optional>

#include "daemon/inputs/file_digests.h"
#include "daemon/inputs/twins.h"
#include "daemon/model/reason.h"
#include "proto/local.pb.h"

namespace kiln {

// Tests recorded facts. With nothing changed, that takes one stat for each file and directory.
class InputChecker {
 public:
  explicit InputChecker(FileDigests& digests) : digests_(digests) {}

  // The first thing that is no longer as recorded, if any.
  std::optional<Refusal> find_change(const pb::Inputs& inputs, const pb::Lookup& lookup);

 private:
  // These return the changed path.
  std::optional<std::string> check_directory(const pb::Directory& directory, bool ignore_times, Twins& twins);
  std::optional<std::string> check_absent(const pb::Directory& directory, const Stamp& stamp,
                                          int64_t start_ns);

  FileDigests& digests_;
  // Names, and whole lists of them, that are absent from a directory while it has a certain stamp.
  Memo<bool> absences_{300'000};
};

}  // namespace kiln
