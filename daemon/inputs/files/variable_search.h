#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "common/os/environment.h"
#include "daemon/inputs/files/file_kinds.h"

namespace kiln {

// No trace shows getenv(). So a variable counts if a program, library, script or specs file of the compile
// holds its name. For any number of threads.
class VariableSearch {
 public:
  using Readers = std::vector<HashedFile>;

  explicit VariableSearch(FileKinds& kinds) : kinds_(kinds) {}

  static Digest digest_of_readers(const Readers& readers);

  // The variables that are set, and that these files may read, sorted. Those that compilers are known to read
  // are left out, since they are in every key. Throws ChangedFile.
  Strings find(const Readers& readers, const Environment& environment);
  // The same, but it needs the files only when it has not seen them with these names before.
  Strings find(std::string_view readers_digest, const std::function<Readers()>& readers,
               const Environment& environment);

 private:
  Strings find_in(const HashedFile& file, Strings names);

  FileKinds& kinds_;
  std::mutex searching_;  // A build's first compiles all want the same large programs at once.
  Memo<Strings> answers_{20'000};
};

}  // namespace kiln
