#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "daemon/inputs/files/source_scan.h"

namespace kiln {

// What a source could make a compiler look for, whichever way its conditions turn out.
struct IncludeScan {
  struct Name {
    std::string text;
    bool is_quoted = false;
    // Otherwise it is in a condition or a macro, and may count without being listed as read.
    bool is_included = false;
  };

  std::vector<Name> names;
  bool includes_by_macro = false;
  SourceScan words;
  std::string unlisted_input;  // A construct that reads files which no listing names.
};

IncludeScan scan_includes(std::string_view text);

}  // namespace kiln
