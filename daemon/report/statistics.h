#pragma once

#include <mutex>
#include <optional>

#include "common/text.h"
#include "daemon/model/reason.h"
#include "proto/records.pb.h"

namespace kiln {

// Each compile ends as exactly one of hit, miss, bypass and failed.
class Statistics {
 public:
  explicit Statistics(pb::Counters saved) : counters_(std::move(saved)) {}

  // A count of -1 takes back a hit that could not be delivered.
  void count_hit(const pb::Outputs& outputs, bool is_step, int64_t count);
  void count_miss(Reason why, Reason why_not_stored);
  void count_runs(const Strings& tools, bool on_workers);
  void count_farm_hit(bool is_step);
  void count_farm_traffic(const pb::FarmCounters& more);
  void count_bypass(Reason why);
  void count_failure();
  void zero();

  pb::Counters snapshot();
  // Nothing if no counter has changed since the last call.
  std::optional<pb::Counters> take_unsaved();

 private:
  template <typename Change>
  void update(const Change& change);

  std::mutex mutex_;
  pb::Counters counters_;
  bool unsaved_ = false;
};

}  // namespace kiln
