#include "common/formats/bitstream.h"

#include <cstring>
#include <map>
#include <span>
#include <stdexcept>

namespace kiln {
namespace {

// The numbers are those of LLVM's "Bitcode File Format".
constexpr std::string_view kMagic = "BC\xC0\xDE";
constexpr uint64_t kEndBlock = 0, kEnterBlock = 1, kDefineAbbreviation = 2, kUnabbreviated = 3, kFirstOwn = 4;
constexpr uint64_t kBlockInfo = 0, kSetBlock = 1;
constexpr uint64_t kMaxWidth = 32;
constexpr int kMaxDepth = 16;

void require(bool holds) {
  if (!holds) throw std::out_of_range("malformed bitcode");
}

struct Operand {
  enum Kind : uint64_t { Literal = 0, Fixed = 1, Variable = 2, Array = 3, Letter = 4, Blob = 5 };
  Kind kind;
  uint64_t value = 0;  // Or its width.
};
using Abbreviation = std::vector<Operand>;

class Walk {
 public:
  Walk(std::string_view bytes, BitstreamVisitor& visitor) : bits_(bytes), visitor_(visitor) {}

  void run() {
    constexpr uint64_t kOuterWidth = 2;
    while (bits_.bits_left() > 0) {
      require(bits_.fixed(kOuterWidth) == kEnterBlock);
      read_block(0);
    }
  }

 private:
  void read_block(int depth) {
    const uint64_t block = bits_.variable(8);
    const uint64_t width = bits_.variable(4);
    require(depth < kMaxDepth && width >= 2);
    bits_.align();
    bits_.fixed(32);  // Its length.
    visitor_.enter(block);
    std::vector<Abbreviation> own;
    for (uint64_t described = 0, id = 0; (id = bits_.fixed(width)) != kEndBlock;) {
      if (id == kEnterBlock) {
        read_block(depth + 1);
      } else if (id == kDefineAbbreviation) {
        (block == kBlockInfo ? shared_[described] : own).push_back(read_abbreviation());
      } else {
        const std::string_view blob = id == kUnabbreviated ? read_plain() : read_as(find(id, block, own));
        require(!values_.empty());
        if (block == kBlockInfo && values_[0] == kSetBlock) described = values_.at(1);
        visitor_.record(block, values_, blob);
      }
    }
    bits_.align();
    visitor_.leave(block);
  }

  const Abbreviation& find(uint64_t id, uint64_t block, const std::vector<Abbreviation>& own) {
    const std::vector<Abbreviation>& shared = shared_[block];
    return id - kFirstOwn < shared.size() ? shared[id - kFirstOwn] : own.at(id - kFirstOwn - shared.size());
  }

  Abbreviation read_abbreviation() {
    constexpr uint64_t kMaxOperands = 64;
    const uint64_t count = bits_.variable(5);
    require(count <= kMaxOperands);
    Abbreviation operands;
    while (operands.size() < count) {
      if (bits_.fixed(1) == 1) {
        operands.push_back({Operand::Literal, bits_.variable(8)});
        continue;
      }
      const uint64_t kind = bits_.fixed(3);
      require(kind >= Operand::Fixed && kind <= Operand::Blob);
      operands.push_back(
          {static_cast<Operand::Kind>(kind), kind <= Operand::Variable ? bits_.variable(5) : 0});
    }
    return operands;
  }

  std::string_view read_plain() {
    values_.assign(1, bits_.variable(6));
    for (uint64_t count = bits_.variable(6); count > 0; --count) values_.push_back(bits_.variable(6));
    return {};
  }

  std::string_view read_as(std::span<const Operand> operands) {
    values_.clear();
    for (; !operands.empty() && operands[0].kind != Operand::Array; operands = operands.subspan(1)) {
      if (operands[0].kind != Operand::Blob) {
        values_.push_back(read_scalar(operands[0]));
        continue;
      }
      require(operands.size() == 1);
      return bits_.aligned_bytes(bits_.variable(6));
    }
    if (operands.empty()) return {};
    uint64_t count = bits_.variable(6);
    // Elements without bits would let a few bytes stand for any amount of work.
    require(operands.size() == 2 && operands[1].kind != Operand::Literal &&
            (operands[1].kind == Operand::Letter || operands[1].value > 0));
    for (; count > 0; --count) values_.push_back(read_scalar(operands[1]));
    return {};
  }

  uint64_t read_scalar(const Operand& operand) {
    constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
    if (operand.kind == Operand::Literal) return operand.value;
    if (operand.kind == Operand::Letter) return kLetters[bits_.fixed(6)];
    require(operand.kind <= Operand::Variable);
    return operand.kind == Operand::Fixed ? bits_.fixed(operand.value) : bits_.variable(operand.value);
  }

  BitReader bits_;
  BitstreamVisitor& visitor_;
  std::map<uint64_t, std::vector<Abbreviation>> shared_;  // By the kind of block.
  std::vector<uint64_t> values_;
};

}  // namespace

uint64_t BitReader::fixed(uint64_t width) {
  require(width <= kMaxWidth && width <= bits_left());
  uint64_t word = 0;
  const size_t at = position_ / 8;
  if (bytes_.size() - at >= sizeof word) {
    std::memcpy(&word, bytes_.data() + at, sizeof word);
  } else {
    bytes_.copy(reinterpret_cast<char*>(&word), sizeof word, at);
  }
  word >>= position_ % 8;
  position_ += width;
  return word & ((uint64_t{1} << width) - 1);
}

uint64_t BitReader::variable(uint64_t width) {
  require(width >= 2 && width <= kMaxWidth);
  const uint64_t more = uint64_t{1} << (width - 1);
  uint64_t value = 0;
  for (uint64_t weight = 1;; weight *= more) {
    require(weight != 0);  // Past 64 bits.
    const uint64_t piece = fixed(width);
    value |= (piece & (more - 1)) * weight;
    if ((piece & more) == 0) return value;
  }
}

void BitReader::align() { fixed((32 - position_ % 32) % 32); }

std::string_view BitReader::aligned_bytes(uint64_t count) {
  align();
  require(count <= bits_left() / 8);
  const std::string_view bytes = bytes_.substr(position_ / 8, count);
  position_ += count * 8;
  align();
  return bytes;
}

void walk_bitcode(std::string_view bytes, BitstreamVisitor& visitor) {
  require(bytes.starts_with(kMagic));
  Walk(bytes.substr(kMagic.size()), visitor).run();
}

}  // namespace kiln
