#pragma once

#include "daemon/remote/farm.h"
#include "daemon/store/store.h"

// On a server, a key is an action that nobody runs. Its result holds the key's latest entries as files,
// the newest as 0/entry with its outputs as 0/0, 0/1 and so on. So the server keeps them all alive together.
namespace kiln {

// Copies the first entry that `fits`, with its outputs, into the store. Takes at most three round trips.
// Faults go to the farm.
bool fetch_entry(Farm& farm, Store& store, const Digest& key,
                 const std::function<bool(const pb::Entry&)>& fits);

// False if the store no longer has it all. Throws on a fault of the server.
bool publish_entry(CacheServer& server, const Store& store, const std::vector<Digest>& keys,
                   const Digest& id);

}  // namespace kiln
