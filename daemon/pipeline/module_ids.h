#pragma once

#include "common/digest.h"
#include "common/text.h"
#include "proto/local.pb.h"

// Applies the rules of compilers/module_id.h to a step whose files are in its scratch directory.
namespace kiln {

// `key` is the step's. Empty unless it makes up a module id and takes a seed.
Strings seed_for_step(const pb::Command& command, const Digest& key);

// Whether the step has made an id that no other project's object may have. Its result then serves one
// checkout.
bool has_unique_module_id(const pb::Report& report);

// Whether `module_id`, which a worker made for this step, could equal another object's. A worker's processes
// all have the same few ids.
bool may_collide(const pb::Command& command, std::string_view module_id);

}  // namespace kiln
