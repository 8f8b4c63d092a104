#pragma once

#include <optional>

#include "common/os/files.h"

// GNU make's jobserver: a pipe, or on Windows a semaphore.
namespace kiln::jobserver {

// `name` is the value of --jobserver-auth. Invalid if that is not open to this process.
Handle open(std::string_view name);
// Never waits.
std::optional<char> take_token(const Handle& server);
void return_tokens(const Handle& server, std::string_view tokens);

}  // namespace kiln::jobserver
