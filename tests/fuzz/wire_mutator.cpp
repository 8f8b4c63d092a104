#include "tests/fuzz/wire_mutator.h"

#include <google/protobuf/unknown_field_set.h>

#include <random>
#include <string>

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace kiln::fuzz {
namespace {

using google::protobuf::UnknownField;

constexpr int kMaxFieldNumber = 21;

void mutate_bytes(std::string& bytes) {
  const size_t size = bytes.size();
  bytes.resize(size + 32);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
}

void mutate(std::string& bytes, std::minstd_rand& random) {
  google::protobuf::UnknownFieldSet fields;
  if (random() % 32 == 0 || !fields.ParseFromString(bytes)) return mutate_bytes(bytes);
  const int number = 1 + static_cast<int>(random() % kMaxFieldNumber);
  const int index = fields.empty() ? -1 : static_cast<int>(random() % fields.field_count());
  const auto choice = index < 0 ? random() % 2 : random() % 16;
  if (choice == 0) {
    fields.AddVarint(number, random() % 6);
  } else if (choice == 1) {
    fields.AddLengthDelimited(number);
  } else if (choice == 2) {
    fields.DeleteByNumber(fields.field(index).number());
  } else if (UnknownField& field = *fields.mutable_field(index); field.type() == UnknownField::TYPE_VARINT) {
    field.set_varint(choice % 2 == 0 ? random() % 6 : ~uint64_t{0} >> random() % 64);
  } else if (choice == 3 || field.type() != UnknownField::TYPE_LENGTH_DELIMITED) {
    fields.DeleteSubrange(index, 1);
  } else if (choice <= 5) {
    const std::string copy = field.length_delimited();
    fields.AddLengthDelimited(choice == 4 ? field.number() : number, copy);
  } else {
    mutate(*field.mutable_length_delimited(), random);
  }
  fields.SerializeToString(&bytes);
}

}  // namespace

size_t mutate_message(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  std::string bytes(data, data + size);
  std::minstd_rand random(seed);
  mutate(bytes, random);
  return bytes.copy(reinterpret_cast<char*>(data), max_size);
}

}  // namespace kiln::fuzz
