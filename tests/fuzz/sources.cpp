// The two scanners of # directives.
#include "daemon/inputs/include_scan.h"
#include "daemon/inputs/source_scan.h"
#include "tests/fuzz/fuzz.h"

namespace kiln::fuzz {
namespace {

const Target kSource("source", [](std::string_view input) {
  // The scan for links takes every directive, so it has at least the other's names.
  const std::string all = '\0' + scan_source(input).header_names;
  for (const IncludeScan::Name& name : scan_includes(input).names)
    REQUIRE(has_text(all, '\0' + name.text + '\0'));
  // Nothing in earlier lines may hide a directive.
  const std::string longer = std::string(input) + "\n\n#include <last.h>\n";
  const IncludeScan scan = scan_includes(longer);
  REQUIRE(!scan.names.empty() && scan.names.back().text == "last.h" && scan.names.back().is_included);
});

}  // namespace
}  // namespace kiln::fuzz
