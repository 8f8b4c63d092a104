#include "common/cl/empty_pdb.h"

#include <cstdint>
#include <string_view>

// The format is in LLVM's "The PDB File Format".
namespace kiln {
namespace {

constexpr uint32_t kBlockSize = 4096;
enum Block : uint32_t { Super, FreeMap, SpareFreeMap, DirectoryMap, Directory, Info, Types, Ids, Count };

std::string numbers(std::initializer_list<uint32_t> values) {
  std::string bytes;
  for (const uint32_t value : values) {
    for (const int shift : {0, 8, 16, 24}) bytes += static_cast<char>(value >> shift);
  }
  return bytes;
}

}  // namespace

std::string empty_pdb() {
  constexpr std::string_view kMagic(
      "Microsoft C/C++ MSF 7.00\r\n\x1a"
      "DS\0\0\0",
      32);
  constexpr uint32_t kFirstType = 0x1000;
  constexpr uint32_t kNoHashStreams = 0xFFFFFFFF;
  // Version, signature, age and GUID; an empty table of named streams; the feature VC140.
  const std::string info =
      numbers({20000404, 0, 1, 0, 0, 0, 0}) + numbers({0, 0, 1, 0, 0, 0}) + numbers({20140508});
  const std::string types =
      numbers({20040203, 56, kFirstType, kFirstType, 0, kNoHashStreams, 4, 0x3FFFF, 0, 0, 0, 0, 0, 0});
  const auto info_size = static_cast<uint32_t>(info.size());
  const auto types_size = static_cast<uint32_t>(types.size());
  const std::string directory = numbers({5, 0, info_size, types_size, 0, types_size, Info, Types, Ids});
  const std::string super =
      std::string(kMagic) +
      numbers({kBlockSize, FreeMap, Count, static_cast<uint32_t>(directory.size()), 0, DirectoryMap});
  const std::string free_map = '\0' + std::string(kBlockSize - 1, '\xFF');  // Eight blocks are in use.

  std::string file;
  for (const std::string& block :
       {super, free_map, free_map, numbers({Directory}), directory, info, types, types})
    file.append(block).append(kBlockSize - block.size(), '\0');
  return file;
}

}  // namespace kiln
