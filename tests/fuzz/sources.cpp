// The two scanners of sources.

#include "daemon/inputs/files/source_scan.h"
#include "daemon/inputs/observers/include_scan.h"
#include "tests/fuzz/fuzz.h"

namespace kiln::fuzz {
namespace {

const Target kSource("source", [](std::string_view input) {
  // Nothing in earlier lines may hide a directive.
  const std::string longer = std::string(input) + "\n\n#include <last.h>\n#pragma once\n";
  const IncludeScan scan = scan_includes(longer);
  REQUIRE(!scan.names.empty() && scan.names.back().text == "last.h" && scan.names.back().is_included);
  REQUIRE(scan_source(longer).has_pragma_once);
});

}  // namespace
}  // namespace kiln::fuzz
