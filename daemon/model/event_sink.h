#pragma once

#include <string>

#include "proto/journal.pb.h"

namespace kiln {

// Takes each outcome once, from any thread.
class EventSink {
 public:
  virtual ~EventSink() = default;
  virtual void add(const pb::Event& event) = 0;
  // A miss runs for as long as its launcher holds the lease on `key`.
  virtual void note_running(const std::string& key, pb::Event event) = 0;
};

}  // namespace kiln
