#pragma once

#include <string>
#include <vector>

#include "daemon/model/invocation.h"
#include "daemon/model/reason.h"
#include "proto/local.pb.h"

namespace kiln {

// A trace, sorted into what the compile depended on and what it left behind.
struct Footprint {
  struct Input {
    const pb::Access* access = nullptr;
    bool by_gcc_front_end = false;
    bool by_script = false;
    bool by_ptxas = false;
  };
  struct Output {
    std::string path;
    bool keeps_mode = false;
  };

  std::vector<Input> inputs;
  std::vector<Output> outputs;
  Strings steps;                    // The compiler's own tools, once for each run.
  bool gcc_read_the_clock = false;  // Which SOURCE_DATE_EPOCH can make harmless.
};

// The compilers' own tools, once for each run.
Strings tools_in(const pb::Trace& trace);

// Refuses a compile that did anything which restoring its outputs would not repeat.
Result<Footprint> review_trace(const pb::Report& report, const Invocation& invocation);

}  // namespace kiln
