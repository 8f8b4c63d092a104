#pragma once

#include <string_view>

#include "daemon/model/invocation.h"
#include "proto/command.pb.h"

// Finding cicc's PTX by the device IR, which a host-only edit leaves as it was.
namespace kiln {

// cicc ignores -keep without this.
inline constexpr std::string_view kKeepAssignment = "NVVMCCWIZ=553282";

inline constexpr std::string_view kFingerprintTool = "cicc_fingerprint";

// `release` is like "13.0".
bool can_cut_off(std::string_view release, const Invocation& invocation);

// Leaves a cicc step as it is if it has an option under which that is not known to be safe.
void add_cutoff(pb::Step& step, int major);

// Whether cicc's text is all the front end's, which a fingerprint run prints again.
bool is_front_end_text(std::string_view text);

}  // namespace kiln
