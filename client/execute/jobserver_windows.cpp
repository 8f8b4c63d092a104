#include "client/execute/jobserver.h"
#include "common/os/win32.h"

namespace kiln::jobserver {

Handle open(std::string_view name) {
  if (name.empty()) return {};
  return win32::own(OpenSemaphoreW(SYNCHRONIZE | SEMAPHORE_MODIFY_STATE, FALSE, win32::wide(name).c_str()));
}

std::optional<char> take_token(const Handle& server) {
  return WaitForSingleObject(win32::raw(server), 0) == WAIT_OBJECT_0 ? std::optional('+') : std::nullopt;
}

void return_tokens(const Handle& server, std::string_view tokens) {
  ReleaseSemaphore(win32::raw(server), static_cast<LONG>(tokens.size()), nullptr);
}

}  // namespace kiln::jobserver
