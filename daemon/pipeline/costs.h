#pragma once

#include <string_view>

#include "daemon/store/store.h"
#include "proto/local.pb.h"

namespace kiln {

// The key of an empty entry which says that this source has had its PTX stored by IR, with these options.
Digest cutoff_mark(const pb::Step& step);

// Learns what compiles and steps cost, to tell the scheduler and to decide on fingerprints.
class Costs {
 public:
  explicit Costs(Store& store) : store_(store) {}

  pb::Demand demand(const Digest& history_key, std::string_view tool) const;
  // Gives each step its memory, and the length of the longest chain that it starts.
  void estimate(pb::Plan& plan) const;
  // 0 if it has not run here.
  uint64_t known_duration_us(const Digest& history_key) const {
    return store_.history(history_key).duration_us();
  }
  bool is_fingerprint_promising(const pb::Step& step) const;

  // `ir_is_new` is set if the run stored its PTX by IR.
  void learn(const Digest& history_key, std::string_view tool, const pb::Report& report,
             std::optional<bool> ir_is_new);
  void learn_of_cutoff(const Digest& history_key);

 private:
  Store& store_;
};

}  // namespace kiln
