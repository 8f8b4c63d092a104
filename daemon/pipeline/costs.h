#pragma once

#include <string_view>

#include "daemon/compilers/driver/driver.h"
#include "daemon/store/store.h"

namespace kiln {

// The key of an empty entry which says that this source has had its PTX stored by IR, with these options.
Digest cutoff_mark(const pb::Step& step);

// Learns what compiles and steps cost, to tell the scheduler and to decide on fingerprints.
class Costs {
 public:
  explicit Costs(Store& store) : store_(store) {}

  pb::Demand demand(const ParsedCommand& parsed) const;
  // Gives each step its memory, and the length of the longest chain that it starts.
  void estimate(pb::Plan& plan, const pb::Command& command) const;
  // 0 if it has not run here.
  uint64_t known_duration_us(const ParsedCommand& parsed) const;
  bool is_fingerprint_promising(const pb::Step& step) const;

  void learn(const ParsedCommand& parsed, const pb::Report& report);
  // After a run has stored its PTX by IR, and after a hit by IR.
  void learn_of_ir(const pb::Step& step, bool is_new);
  void learn_of_cutoff(const pb::Step& step);

 private:
  pb::Demand demand(const Digest& history_key, std::string_view tool, const StepTraits& traits) const;

  Store& store_;
};

}  // namespace kiln
