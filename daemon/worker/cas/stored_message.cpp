#include "daemon/worker/cas/stored_message.h"

#include <fmt/format.h>
#include <google/protobuf/wire_format_lite.h>

#include "daemon/worker/base/failure.h"
#include "daemon/worker/base/limits.h"

namespace kiln {
namespace {

namespace protobuf = google::protobuf;
using Wire = protobuf::internal::WireFormatLite;

// No message of the protocol contains its own type, so the recursion is shallow.
bool count_entries(protobuf::io::CodedInputStream& input, const protobuf::Descriptor& type, size_t& count) {
  while (const uint32_t tag = input.ReadTag()) {
    const protobuf::FieldDescriptor* field = type.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    if ((field == nullptr || field->is_repeated()) && ++count > kMaxMessageEntries)
      refuse_as_invalid(fmt::format("a message has more than {} entries", kMaxMessageEntries));
    const bool is_nested = field != nullptr && field->message_type() != nullptr &&
                           Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED;
    if (is_nested) {
      const auto outer_limit = input.ReadLengthAndPushLimit();
      if (!count_entries(input, *field->message_type(), count)) return false;
      input.PopLimit(outer_limit);
    } else if (!Wire::SkipField(&input, tag)) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool parse_stored(const std::string& bytes, protobuf::Message& message) {
  protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                       static_cast<int>(bytes.size()));
  size_t count = 0;
  return count_entries(input, *message.GetDescriptor(), count) && message.ParseFromString(bytes);
}

}  // namespace kiln
