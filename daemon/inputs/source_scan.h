#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "daemon/inputs/memo.h"

namespace kiln {

// What a look at the text tells, without preprocessing. It errs towards finding too much.
struct SourceScan {
  std::string header_names;  // Each ended by a NUL: every <name> and "name" in a directive.
  bool has_pragma_once = false;
  bool mentions_clock = false;      // __TIME__ or __DATE__
  bool mentions_timestamp = false;  // __TIMESTAMP__
};

// Empty for a program, library or precompiled header.
std::string read_if_text(const std::string& path);

SourceScan scan_source(std::string_view text);

class SourceScans {
 public:
  std::shared_ptr<const SourceScan> of(const std::string& path, const Digest& contents);

 private:
  Memo<std::shared_ptr<const SourceScan>> scans_{40'000};
};

}  // namespace kiln
