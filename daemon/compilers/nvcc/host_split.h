#pragma once

#include <optional>

#include "common/base/digest.h"
#include "proto/local.pb.h"

namespace kiln {

// Parting the host compile from the device code, so that it can run beside the back ends and need not run
// after a kernel edit. It compiles a stand-in, and the launcher splices the real code into its object.

inline constexpr std::string_view kStandInTool = "fatbin_stand_in";

// Leaves the plan as it is if the host compiler has an option under which that is not known to be safe.
void split_host(pb::Plan& plan);

// For a step with one of the HOST_CODE forms. `paths` lead to its inputs.
std::optional<Digest> digest_of_host_inputs(const pb::Step& step, const std::vector<std::string>& paths);

// False if a wrapper or a specs file has added such an option.
bool host_ran_as_planned(const pb::Report& report);

}  // namespace kiln
