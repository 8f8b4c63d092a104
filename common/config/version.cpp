#include "common/config/version.h"

namespace kiln {

std::string version_text() {
  return std::to_string(KILN_MAJOR) + '.' + std::to_string(KILN_MINOR) + '.' + std::to_string(KILN_PATCH);
}

uint32_t version_number() { return KILN_MAJOR * 1'000'000 + KILN_MINOR * 1'000 + KILN_PATCH; }

}  // namespace kiln
