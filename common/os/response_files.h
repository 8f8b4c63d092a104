#pragma once

#include <functional>
#include <optional>
#include <stdexcept>

#include "common/base/encoding.h"

namespace kiln {

// Takes a path as the command spells it. Throws std::system_error.
using ReadFile = std::function<std::string(const std::string&)>;

// Leaves a pipe's contents for the compiler.
std::string read_response_file(const std::string& directory, const std::string& spelled);

struct BadResponseFile : std::runtime_error {
  using runtime_error::runtime_error;
};

// Reads the response files of one command, within limits that also stop a file that names itself.
class ResponseFiles {
 public:
  static constexpr int kMaxDepth = 32;
  static constexpr int kMaxCount = 1000;
  static constexpr size_t kMaxBytes = 16 << 20;

  explicit ResponseFiles(const ReadFile& read_file) : read_file_(read_file) {}

  // Without `unmarked`, the bytes stay as they are. Throws BadResponseFile.
  std::string read(const std::string& path, int depth, std::optional<Unmarked> unmarked = std::nullopt);

 private:
  const ReadFile& read_file_;
  int count_ = 0;
  size_t bytes_ = 0;
};

}  // namespace kiln
