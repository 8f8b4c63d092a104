#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "client/execute/scratch.h"
#include "common/base/path_map.h"

namespace kiln {

// The name is longer than kScratch, since gcc would open a header by a shorter real path.
Scratch::Scratch(std::string_view temporary_directory)
    : path_(join_path(temporary_directory, "kiln-steps-XXXXXX")) {
  if (mkdtemp(path_.data()) == nullptr) throw_errno("cannot create " + path_);
  inherited_ = Handle(fcntl(open_directory(path_).get(), F_DUPFD, kScratchDescriptor));
  if (inherited_.get() != kScratchDescriptor) {
    rmdir(path_.c_str());
    throw std::runtime_error("descriptor " + std::to_string(kScratchDescriptor) + " is not free");
  }
}

void Scratch::remove() const {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace kiln
