#pragma once

#include "common/os/environment.h"
#include "common/os/files.h"

namespace kiln {

// A name in the temporary directory. Whatever file has it in the end is removed.
class TemporaryFile {
 public:
  explicit TemporaryFile(std::string_view extension)
      : path_(join_path(Environment::of_this_process().temporary_directory(),
                        unique_name().append(extension))) {}
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { remove_file(path_); }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace kiln
