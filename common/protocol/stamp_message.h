#pragma once

#include "common/os/files.h"
#include "proto/trace.pb.h"

namespace kiln {

inline pb::Stamp to_message(const FileStat& stamp) {
  pb::Stamp message;
  message.set_device(stamp.device);
  message.set_inode(stamp.inode);
  message.set_size(stamp.size);
  message.set_modified_ns(stamp.modified_ns);
  message.set_changed_ns(stamp.changed_ns);
  message.set_mode(stamp.mode);
  return message;
}

inline std::optional<FileStat> first_stamp(const pb::Access& access) {
  if (!access.has_stamp()) return std::nullopt;
  const pb::Stamp& stamp = access.stamp();
  return FileStat{stamp.device(),      stamp.inode(),      stamp.size(),
                  stamp.modified_ns(), stamp.changed_ns(), stamp.mode()};
}

}  // namespace kiln
