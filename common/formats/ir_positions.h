#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "common/base/digest.h"
#include "common/base/text.h"

namespace kiln {

// LLVM bitcode, parted into its source positions and everything else.
struct IrPositions {
  struct Position {
    uint32_t file = 0;  // Among `files`.
    uint64_t line = 0;  // 0 for none.
    uint64_t column = 0;
  };

  Digest rest;   // It covers the columns too.
  Digest paths;  // Of the absolute ones, which reach the code only as line information.
  Strings files;
  std::vector<Position> positions;
};

inline constexpr size_t kMaxIrSize = size_t{1} << 30;

// Nothing if it is not bitcode whose positions can all be traced to their files.
std::optional<IrPositions> read_ir_positions(std::string_view bitcode);

// Equal for two IRs that differ only in lines that have moved, and kept their order within each file, or
// in the paths of their files. With `for_line_info`, the paths count, and positions in different files must
// also be equal in both or in neither.
Digest digest_without_lines(const IrPositions& ir, bool for_line_info);

// Turns PTX that was made from `before` into what `after` would give. The two have the same digest.
// Nothing if the PTX names a position that `before` lacks.
std::optional<std::string> move_ptx_lines(std::string_view ptx, const IrPositions& before,
                                          const IrPositions& after);

}  // namespace kiln
