#pragma once

#include <array>
#include <memory>

#include "client/observe/observer.h"
#include "client/process/channel_posix.h"

namespace kiln {

using Channels = std::array<Channel, 2>;

// A process under a seccomp filter.
class ObservedChild {
 public:
  virtual ~ObservedChild() = default;

  // Invalid if there will be no child.
  virtual Handle take_listener() = 0;
  // Our own thread that has the filter too, or 0. Call after take_listener().
  virtual uint32_t starter() const = 0;
  // Readable once it has ended.
  virtual int ended() const = 0;
  virtual void end() = 0;
  // Throws CannotStart.
  virtual ProcessResult result() = 0;
};

ProcessResult result_of(int wait_status, uint64_t peak_kilobytes);

class HookLink;
// `link` may be null.
std::unique_ptr<ObservedChild> start_filtered(const ProcessSpec& process, const Channels& channels,
                                              const HookLink* link);

}  // namespace kiln
