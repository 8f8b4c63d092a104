#include "daemon/inputs/facts/pragma_once_aliases.h"

#include <map>

#include "common/base/digest.h"

namespace kiln {

std::string PragmaOnceAliases::signature() const {
  if (copies_.empty()) return {};
  std::map<std::pair<std::string_view, int64_t>, size_t> by_time;
  std::map<std::pair<uint64_t, uint64_t>, size_t> by_inode;
  Hasher hasher;
  for (const auto& [digest, stamp] : copies_) {
    const size_t time =
        by_time.try_emplace({digest, stamp.modified_ns / kSecondNs}, by_time.size()).first->second;
    const size_t inode = by_inode.try_emplace({stamp.device, stamp.inode}, by_inode.size()).first->second;
    hasher.add_field(std::to_string(time) + ' ' + std::to_string(inode));
  }
  return hasher.finish().raw();
}

}  // namespace kiln
