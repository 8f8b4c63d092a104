#pragma once

#include <system_error>

#include "daemon/compilers/parse.h"

namespace kiln {

// Reads the response files of one command, within limits that also stop a file that names itself.
class ResponseFiles {
 public:
  static constexpr int kMaxDepth = 32;
  static constexpr int kMaxCount = 1000;
  static constexpr size_t kMaxBytes = 16 << 20;

  explicit ResponseFiles(const ReadFile& read_file) : read_file_(read_file) {}

  Result<std::string> read(const std::string& path, int depth) {
    if (depth >= kMaxDepth) return Refusal{Reason::ResponseFile, path + " is nested over 32 deep"};
    if (++count_ > kMaxCount) return Refusal{Reason::ResponseFile, "over 1000 files"};
    try {
      std::string text = read_file_(path);
      bytes_ += text.size();
      if (bytes_ > kMaxBytes) return Refusal{Reason::ResponseFile, "over 16 MiB in all"};
      if (has_text(text, {"\0", 1})) return Refusal{Reason::ResponseFile, path + " is UTF-16 or not text"};
      return text;
    } catch (const std::system_error& error) {
      return Refusal{Reason::ResponseFile, error.what()};
    }
  }

 private:
  const ReadFile& read_file_;
  int count_ = 0;
  size_t bytes_ = 0;
};

}  // namespace kiln
