// ELF, COFF, fatbins and PTX.

#include "client/verify/normalized_object.h"
#include "daemon/compilers/cl/type_server.h"
#include "tests/fuzz/fuzz.h"

namespace kiln::fuzz {
namespace {

const Target kObject("object", [](std::string_view input) {
  // With no part, any two files would compare as equal.
  REQUIRE(!normalize_object(input, true).empty());
  REQUIRE(!refers_to_type_server(put("a.obj", input)) || has_text(input, ".debug$T"));
});

}  // namespace
}  // namespace kiln::fuzz
