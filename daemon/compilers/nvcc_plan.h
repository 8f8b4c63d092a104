#pragma once

#include <string>
#include <string_view>

#include "common/environment.h"
#include "common/response_files.h"
#include "common/roots.h"
#include "daemon/model/invocation.h"
#include "daemon/model/reason.h"
#include "proto/local.pb.h"

namespace kiln {

struct PlanContext {
  std::string directory;
  Roots roots;
  std::string cpu;  // Set if the host compiler targets this one.
  bool early_cutoff = false;
};

// Turns the output of `nvcc --dryrun` into steps. Refuses a plan with anything that it does not know.
// `read_file` is for a Windows plan's cl commands.
Result<pb::Plan> plan_nvcc(std::string_view dry_run, const Invocation& invocation, const PlanContext& context,
                           const Environment& environment = Environment(Strings()),
                           const ReadFile& read_file = {});

}  // namespace kiln
