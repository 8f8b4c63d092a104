#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace kiln {

// The C text in which nvcc hands packed device code to the host compiler: an asm statement with the bytes,
// and a frame of declarations around it.
struct PackedCode {
  std::string section;
  std::string bytes;
  std::string frame;  // Without the bytes and their count.
  size_t line_count = 0;
};

inline constexpr size_t kMaxPackedCodeSize = size_t{8} << 30;

// Nothing if the text has another form.
std::optional<PackedCode> read_packed_code(std::string_view text);

}  // namespace kiln
