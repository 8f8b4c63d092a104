#pragma once

#include <nlohmann/json.hpp>

#include "common/base/text.h"

// What the readable and the JSON forms of all commands share.
namespace kiln {

using Json = nlohmann::ordered_json;

// Bytes that are not UTF-8 become U+FFFD.
std::string dump(const Json& json, int indent = 2);
std::string size_text(uint64_t bytes);
std::string duration_text(uint64_t microseconds);
inline double seconds_of(uint64_t microseconds) { return static_cast<double>(microseconds) / 1e6; }
// Without control characters, which could drive the terminal.
std::string plain(std::string_view text);

// The first row is the heading, the first column holds names, and the others numbers.
using Table = std::vector<Strings>;
std::string table_as_text(const Table& table);
std::string table_as_markdown(const Table& table);

}  // namespace kiln
