#pragma once

#include "daemon/pipeline/pipeline.h"
#include "daemon/report/event_log.h"
#include "daemon/server/daemon_site.h"

namespace kiln {

// Answers the questions of explain, stats, trace, dashboard and verify.
class Inspector {
 public:
  Inspector(Store& store, EventLog& event_log, SharedCache& shared_cache, LastCompiles& last_compiles);

  pb::Findings inspect(const pb::Inspection& inspection);
  pb::Statistics statistics();
  DaemonSite& site() { return site_; }

 private:
  void explain(const pb::Inspection::Explain& question, pb::Findings& findings);
  // The newest that this store does not have.
  std::optional<pb::Entry> find_strangers_entry(const pb::FarmSettings& farm, const Digest& key);

  Store& store_;
  EventLog& event_log_;
  SharedCache& shared_cache_;
  LastCompiles& last_compiles_;
  DaemonSite site_;
};

}  // namespace kiln
