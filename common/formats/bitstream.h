#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace kiln {

// Gets the parts of a file in LLVM's bitstream format, in order.
class BitstreamVisitor {
 public:
  virtual ~BitstreamVisitor() = default;
  virtual void enter(uint64_t block) = 0;
  virtual void leave(uint64_t block) = 0;
  // `values` has the record's code first, and is the visitor's to change.
  virtual void record(uint64_t block, std::vector<uint64_t>& values, std::string_view blob) = 0;
};

// Reads the bits of a bitstream, lowest first. Throws std::out_of_range past the end.
class BitReader {
 public:
  explicit BitReader(std::string_view bytes) : bytes_(bytes) {}

  uint64_t fixed(uint64_t width);
  uint64_t variable(uint64_t width);
  void align();
  std::string_view aligned_bytes(uint64_t count);
  uint64_t bits_left() const { return bytes_.size() * 8 - position_; }

 private:
  std::string_view bytes_;
  uint64_t position_ = 0;
};

// Throws std::out_of_range unless it is well-formed LLVM bitcode.
void walk_bitcode(std::string_view bytes, BitstreamVisitor& visitor);

}  // namespace kiln
