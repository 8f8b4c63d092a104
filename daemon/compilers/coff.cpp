#include "daemon/compilers/coff.h"

#include <cstdint>
#include <fstream>

// The offsets are those of Microsoft's "PE Format", and of ANON_OBJECT_HEADER_BIGOBJ in winnt.h.
namespace kiln {
namespace {

template <typename Number>
Number number_at(std::ifstream& file, uint64_t offset) {
  Number number = 0;
  file.seekg(static_cast<std::streamoff>(offset)).read(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

}  // namespace

bool refers_to_type_server(const std::string& path) {
  constexpr uint64_t kTypesSection = 0x5424'6775'6265'642E;  // ".debug$T"
  constexpr uint16_t kTypeServer = 0x1515;                   // LF_TYPESERVER2
  constexpr uint64_t kSectionHeaderSize = 40;
  std::ifstream file(path, std::ios::binary);
  const bool is_big = number_at<uint32_t>(file, 0) == 0xFFFF'0000;
  const uint32_t count = is_big ? number_at<uint32_t>(file, 44) : number_at<uint16_t>(file, 2);
  uint64_t header = is_big ? 56 : 20 + number_at<uint16_t>(file, 16);
  for (uint32_t index = 0; index < count && file; ++index, header += kSectionHeaderSize) {
    // A signature and the record's length come before its kind.
    if (number_at<uint64_t>(file, header) == kTypesSection &&
        number_at<uint16_t>(file, uint64_t{number_at<uint32_t>(file, header + 20)} + 6) == kTypeServer)
      return true;
  }
  return false;
}

}  // namespace kiln
