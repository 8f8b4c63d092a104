#pragma once

#include "daemon/remote/endpoint/remote_endpoint.h"
#include "daemon/store/store.h"

// REAPI can store only the results of actions. So kiln wraps each key in an action that is never executed,
// and stores the key's latest entries as that action's output files: the newest as 0/entry, with its outputs
// as 0/0, 0/1 and so on. The server then keeps them all alive together.
namespace kiln {

// Copies the first entry that `fits`, with its outputs, into the store. Takes at most three round trips.
// Faults go to the farm.
bool fetch_entry(RemoteEndpoint& endpoint, Store& store, const Digest& key,
                 const std::function<bool(const pb::Entry&)>& fits);

// False if the store no longer has it all. Throws on a fault of the server.
bool publish_entry(ObjectStore& server, const Store& store, const std::vector<Digest>& keys,
                   const Digest& id);

}  // namespace kiln
