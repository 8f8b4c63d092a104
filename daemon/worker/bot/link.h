#pragma once

#include "daemon/reapi/connection.h"
#include "daemon/reapi/sha256.h"
#include "daemon/worker/base/options.h"

namespace kiln {

// Reads the token's file. Throws if it cannot.
ServerAddress address_to_join(const WorkerOptions& options);

// A connection to a server that has answered. After any fault the worker makes a new one, and so picks up
// a renewed token or certificate, or a server that has moved.
struct SchedulerLink {
  explicit SchedulerLink(const WorkerOptions& options);

  Connection connection;
  const re::CacheCapabilities capabilities;
};

}  // namespace kiln
