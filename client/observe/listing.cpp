#include "client/observe/listing.h"

#include <nlohmann/json.hpp>

#include "client/observe/line_markers.h"
#include "common/base/encoding.h"
#include "common/base/words.h"

namespace kiln {
namespace {

constexpr size_t kMaxListSize = 64 << 20;

Strings in_source_dependencies(const std::string& text) {
  const nlohmann::json data = nlohmann::json::parse(text).at("Data");
  for (const char* modular : {"ImportedModules", "ImportedHeaderUnits"}) {
    if (!data.value(modular, nlohmann::json::array()).empty()) throw std::runtime_error(modular);
  }
  if (!data.value("ProvidedModule", "").empty()) throw std::runtime_error("ProvidedModule");
  Strings headers = data.at("Includes");
  if (std::string precompiled = data.value("PCH", ""); !precompiled.empty())
    headers.push_back(std::move(precompiled));
  return headers;
}

Strings in_header_list(const std::string& text) {
  Strings headers;
  for (const std::string_view line : split(text, '\n')) {
    if (!trimmed(line).empty()) headers.push_back(unescaped_name(trimmed(line)));
  }
  return headers;
}

Strings in_depfile(std::string text) {
  text = replace_all(replace_all(text, "\r", ""), "\\\n", " ");
  const std::string_view rule = split(text, '\n')[0];
  return split_nvcc_words(rule.substr(rule.find(": ") + 2));
}

}  // namespace

void read_listing(pb::Listing::Format format, const std::string& path, const std::string& directory,
                  AccessLog& log) {
  try {
    // A #line directive can name any file, so only the other formats vouch that theirs exist.
    if (format == pb::Listing::LINE_MARKERS) return log.record_headers(files_in_markers(path, directory));
    const std::string text = decode_text_file(read_file(path, kMaxListSize), Unmarked::Utf8);
    Strings headers = format == pb::Listing::SOURCE_DEPENDENCIES ? in_source_dependencies(text)
                      : format == pb::Listing::HEADER_LIST       ? in_header_list(text)
                                                                 : in_depfile(text);
    for (std::string& header : headers) {
      header = file_named(header, directory);
      if (!stat_file(header)) throw std::runtime_error(header);
    }
    log.record_headers(headers);
  } catch (const std::exception&) {
    log.record_gap(pb::Trace::NO_LISTING);
  }
}

}  // namespace kiln
