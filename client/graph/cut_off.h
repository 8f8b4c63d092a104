#pragma once

#include "client/graph/step_outcome.h"

namespace kiln {

// The ways to a step's PTX that do without its back end. See pb::Cutoff.
class CutOff {
 public:
  using ObtainStep = std::function<StepOutcome(const pb::Step&)>;

  CutOff(const pb::Command& whole, const pb::Cutoff& cutoff, Session& session, std::stop_token cancelled)
      : whole_(whole), cutoff_(cutoff), session_(session), cancelled_(std::move(cancelled)) {}

  // For an IR that has just been written. Writes the PTX, if it is known.
  std::optional<StepOutcome> by_ir() const;
  // The outcome of the whole step, if a fingerprint run finds its PTX.
  std::optional<StepOutcome> by_fingerprint(const ObtainStep& obtain_step) const;
  // The daemon would store the PTX by whatever a failed run has left there.
  void forget_ir() const;

 private:
  const std::string& ir() const { return cutoff_.from_ir().inputs(0); }
  std::optional<StepOutcome> by_earlier_input(const ObtainStep& obtain_step) const;
  bool move_lines() const;

  const pb::Command& whole_;
  const pb::Cutoff& cutoff_;
  Session& session_;
  const std::stop_token cancelled_;
};

}  // namespace kiln
