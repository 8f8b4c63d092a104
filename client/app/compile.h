#pragma once

#include "client/app/tlog.h"
#include "client/link/session.h"
#include "client/observe/observer.h"

namespace kiln {

struct Exit {
  int status = 0;
  int signal = 0;
};

// Gives one command's result, from the cache or by running it, and prints its text. Nothing means that the
// bare compiler has yet to run.
std::optional<Exit> compile(pb::Command command, Session& session, Observers observers, const Tlogs& tlogs);

}  // namespace kiln
