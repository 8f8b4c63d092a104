#pragma once

#include "daemon/compilers/parse.h"

namespace kiln {

// Reads the response files of one command, within limits that also stop a file that names itself.
class ResponseFiles {
 public:
  static constexpr int kMaxDepth = 32;
  static constexpr int kMaxCount = 1000;
  static constexpr size_t kMaxBytes = 16 << 20;

  enum class Encodings { Bytes, ByMark };  // A byte order mark may announce UTF-16 or UTF-8.

  explicit ResponseFiles(const ReadFile& read_file) : read_file_(read_file) {}

  Result<std::string> read(const std::string& path, int depth, Encodings encodings = Encodings::Bytes);

 private:
  const ReadFile& read_file_;
  int count_ = 0;
  size_t bytes_ = 0;
};

}  // namespace kiln
