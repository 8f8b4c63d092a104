#include "common/formats/clang_pch.h"

#include <optional>
#include <stdexcept>
#include <string>

#include "common/formats/bitstream.h"

namespace kiln {
namespace {

// The numbers are those of clang's ASTBitCodes.h.
class Metadata final : public BitstreamVisitor {
 public:
  bool lacks_times() const { return lacks_times_.value_or(false); }

 private:
  void enter(uint64_t /*block*/) override {}
  void leave(uint64_t /*block*/) override {}

  // From clang 14 on, its last two values say whether the file has times, and errors.
  void record(uint64_t block, std::vector<uint64_t>& values, std::string_view /*blob*/) override {
    constexpr uint64_t kControlBlock = 15, kMetadata = 1, kFirstRelease = 14;
    if (block != kControlBlock || values[0] != kMetadata || lacks_times_) return;
    lacks_times_ = values.size() >= 8 && values[3] >= kFirstRelease && values.end()[-2] == 0;
  }

  std::optional<bool> lacks_times_;
};

}  // namespace

bool lacks_input_times(std::string_view start) {
  if (!start.starts_with("CPCH")) return false;
  Metadata metadata;
  try {
    walk_bitcode(std::string("BC\xC0\xDE").append(start.substr(4)), metadata);
  } catch (const std::out_of_range&) {
    return metadata.lacks_times();  // The rest of the file is not at hand.
  }
  return metadata.lacks_times();
}

}  // namespace kiln
