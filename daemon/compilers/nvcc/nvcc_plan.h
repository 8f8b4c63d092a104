#pragma once

#include <string>
#include <string_view>

#include "common/base/path_map.h"
#include "common/os/environment.h"
#include "common/os/response_files.h"
#include "daemon/model/invocation.h"
#include "daemon/model/reason.h"
#include "proto/command.pb.h"

namespace kiln {

struct PlanContext {
  std::string directory;
  PathMap path_map;  // The roots that are mapped.
  std::string cpu;   // Set if the host compiler targets this one.
  bool early_cutoff = false;
  bool always_cuts_off = false;
  bool keeps_host_whole = false;
  bool wants_huge_pages = false;
  bool maps_for_debugger = false;
};

// Turns the output of `nvcc --dryrun` into steps. Refuses a plan with anything that it does not know.
// `read_file` is for a Windows plan's cl commands.
Result<pb::Plan> plan_nvcc(std::string_view dry_run, const Invocation& invocation, const PlanContext& context,
                           const Environment& environment = Environment(Strings()),
                           const ReadFile& read_file = {});

}  // namespace kiln
