#pragma once

#include <stdexcept>
#include <string>

namespace kiln {

// What went wrong at a server, whichever protocol it speaks.
enum class Fault {
  Other,
  NotFound,
  Cancelled,  // By this process.
  Unreachable,
  TimedOut,
  Unauthenticated,
  Denied,
  Full,
  Unsupported,
  Passing,  // The server's own, and worth another try.
};

// The text holds no secret.
struct StoreError : std::runtime_error {
  StoreError(Fault kind, const std::string& text) : runtime_error(text), fault(kind) {}
  Fault fault;
};

// Of a StoreError, or of a failed RPC.
Fault fault_of(const std::exception& error);

inline bool refuses_credentials(Fault fault) {
  return fault == Fault::Unauthenticated || fault == Fault::Denied;
}

}  // namespace kiln
