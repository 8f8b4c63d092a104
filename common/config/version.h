#pragma once

#include <cstdint>
#include <string>

namespace kiln {

std::string version_text();
// Grows with each version.
uint32_t version_number();

}  // namespace kiln
