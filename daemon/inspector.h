#pragma once

#include "daemon/pipeline/pipeline.h"
#include "daemon/web/daemon_site.h"

namespace kiln {

// Answers the questions of explain, stats, trace, dashboard and verify.
class Inspector {
 public:
  Inspector(Store& store, Chronicle& chronicle, FarmDesk& farm_desk, LastCompiles& last_compiles);

  pb::Findings inspect(const pb::Inspection& inspection);
  pb::Statistics statistics();
  DaemonSite& site() { return site_; }

 private:
  void explain(const pb::Inspection::Explain& question, pb::Findings& findings);

  Store& store_;
  Chronicle& chronicle_;
  FarmDesk& farm_desk_;
  LastCompiles& last_compiles_;
  DaemonSite site_;
};

}  // namespace kiln
