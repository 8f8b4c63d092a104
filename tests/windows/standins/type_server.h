// What /Zi does: the types go through mspdbsrv into a PDB, and the object only points there.
#pragma once

#include <string>

namespace standin {

// Holds the PDB until this process ends. Fails while another process with the same _MSPDBSRV_ENDPOINT_
// holds it, which makes certain what with a real mspdbsrv is a matter of chance.
bool claim_pdb(const std::string& pdb);

// Replaces the object's types with an LF_TYPESERVER2 record, and appends them to the PDB.
bool move_types_to_pdb(const std::string& object, const std::string& pdb);

}  // namespace standin
