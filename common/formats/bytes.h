#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string_view>

namespace kiln {

// A number or a header, in this machine's byte order. Throws std::out_of_range past the end.
template <typename Value>
Value value_at(std::string_view bytes, uint64_t offset) {
  Value value{};
  if (bytes.substr(offset).size() < sizeof value) throw std::out_of_range("a file is cut short");
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

}  // namespace kiln
