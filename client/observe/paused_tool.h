#pragma once

#include "client/observe/hook_link.h"
#include "client/observe/observed_child.h"

namespace kiln {

// A session with a paused front end. The tool stays after it only if keep() was called, so any fault ends it.
class PausedTool {
 public:
  // The one that waits at the front end's place. Nothing unless a fresh run would be in the same state at
  // that point of its input.
  static std::optional<PausedTool> find(const ProcessSpec& process);
  // Answers a tool at its pause point. `state` has its trace, text and duration. Nothing if it is to go on
  // without leaving a fork.
  static std::optional<PausedTool> leave(const ProcessSpec& process, pid_t tool, pb::PausedState state,
                                         int listener, const HookLink& link);

  const pb::PausedState& state() const { return state_; }
  // Null if no copy starts. The session must outlive it.
  std::unique_ptr<ObservedChild> resume(const ProcessSpec& process, const Channels& channels,
                                        const HookLink& link);
  void keep();

 private:
  PausedTool(Handle session, Handle listener, pb::PausedState state)
      : session_(std::move(session)), listener_(std::move(listener)), state_(std::move(state)) {}

  Handle session_;
  Handle listener_;  // Invalid in the session that paused it.
  pb::PausedState state_;
};

}  // namespace kiln
