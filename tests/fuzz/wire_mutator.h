#pragma once

#include <cstddef>
#include <cstdint>

namespace kiln::fuzz {

// Changes one field of a protobuf message, at any depth. A change of plain bytes would seldom leave the
// lengths around it right.
size_t mutate_message(uint8_t* data, size_t size, size_t max_size, unsigned seed);

}  // namespace kiln::fuzz
