#include "daemon/compilers/cl/type_server.h"

#include "common/formats/bytes.h"
#include "common/formats/coff.h"
#include "common/os/files.h"

namespace kiln {

bool refers_to_type_server(const std::string& path) {
  constexpr uint16_t kTypeServer = 0x1515;  // LF_TYPESERVER2
  if (!stat_file(path)) return false;
  const Handle file = open_for_reading(path);
  const std::string start = read_range(file, 0, CoffHeader::kMaxSize);
  if (!is_coff(start)) return false;
  try {
    const CoffHeader header(start);
    for (uint64_t index = 0; index < header.section_count; ++index) {
      const std::string bytes =
          read_range(file, header.sections_offset + index * CoffSection::kSize, CoffSection::kSize);
      const CoffSection section(bytes);
      // A signature and the record's length come before its kind.
      if (section.name == ".debug$T" && section.size >= 8 &&
          value_at<uint16_t>(read_range(file, section.offset, 8), 6) == kTypeServer)
        return true;
    }
  } catch (const std::out_of_range&) {
    return false;  // It is refused as cut short.
  }
  return false;
}

}  // namespace kiln
