#pragma once

#include <google/protobuf/message.h>

#include <string>

namespace kiln {

// False if the bytes are no such message. Throws if it has too many entries, and counts them before it
// parses: an empty entry of two bytes becomes an object of up to a hundred.
bool parse_stored(const std::string& bytes, google::protobuf::Message& message);

}  // namespace kiln
